import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../core/errors.ts";
import { shellWord } from "../../system/shell-word.ts";
import { decodeText } from "../../workspace/encoding.ts";
import { inert } from "../host.ts";
import type { Ui } from "./ui.ts";

/** Opens text in the user's editor. If that fails it says why, and gives nothing. */
export async function editText(ui: Ui, text: string): Promise<string | undefined> {
  const { VISUAL, EDITOR } = ui.host.env;
  const editor = VISUAL || EDITOR || (process.platform === "win32" ? "notepad" : "vi");
  const folder = mkdtempSync(join(tmpdir(), "legato-"));
  const file = join(folder, "message.md");
  try {
    writeFileSync(file, text && `${text}\n`);
    // Through the shell, since the variable may hold flags, as in `code --wait`.
    const open = () => once(spawn(`${editor} ${shellWord(file)}`, { shell: true, stdio: "inherit" }), "exit");
    const [code, signal] = await ui.handOver(open);
    if (code !== 0) throw new Error(signal ? `it was ended by ${signal}` : `it ended with exit code ${code}`);
    const saved = decodeText(readFileSync(file));
    if (!saved) throw new Error("what it saved is not text");
    return inert(saved.text).trim();
  } catch (error) {
    ui.view.note(`Nothing was taken from ${editor}: ${messageOf(error)}. $VISUAL or $EDITOR names the editor.`, "red");
    return undefined;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
