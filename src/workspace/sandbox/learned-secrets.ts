import fs from "node:fs";
import { dirname, join } from "node:path";
import { parseJson } from "../../core/json.ts";
import type { Secrets } from "../../core/secrets.ts";
import { attempt } from "../../system/errors.ts";
import { isSecretEverywhere, type Value } from "./credentials.ts";

/**
 * The secrets of the hidden files that commands in one workspace were let read. A command may have left them in other
 * files, which outlast the process and the hidden file itself, so they are kept in the state folder.
 */
export class LearnedSecrets {
  private readonly file: string;
  private readonly known = new Set<string>();

  constructor(
    stateFolder: string,
    workspaceId: string,
    /** Is told all of them. */
    readonly secrets: Secrets,
  ) {
    this.file = join(stateFolder, "masked", `${workspaceId}.jsonl`);
    this.reload();
  }

  /** Another process may have learned some. */
  reload(): void {
    attempt(() => {
      for (const line of fs.readFileSync(this.file, "utf8").split("\n")) {
        // A crash may have left a line half written.
        const value = this.known.has(line) ? undefined : parseJson(line);
        if (value) this.secrets.add([value as Value]);
        this.known.add(line);
      }
    });
  }

  add(values: Value[]): void {
    const secret = values.filter(isSecretEverywhere);
    this.secrets.add(secret);
    const lines = [...new Set(secret.map((value) => JSON.stringify(value)))].filter((line) => !this.known.has(line));
    if (lines.length === 0) return;
    fs.mkdirSync(dirname(this.file), { recursive: true, mode: 0o700 });
    // The first line break ends whatever a crash left half written.
    fs.appendFileSync(this.file, `\n${lines.join("\n")}\n`, { mode: 0o600, flush: true });
    for (const line of lines) this.known.add(line);
  }
}
