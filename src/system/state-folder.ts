import { existsSync, mkdirSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, posix, win32 } from "node:path";
import type { Environment } from "../core/environment.ts";
import { LegatoError } from "../core/errors.ts";
import { codeOf } from "./errors.ts";

/** Where Legato keeps its state. The default database is `legato.db` in this folder. */
export function stateFolder(env: Environment, platform: NodeJS.Platform = process.platform): string {
  const path = platform === "win32" ? win32 : posix;
  if (env.LEGATO_HOME) return path.resolve(env.LEGATO_HOME);
  if (platform === "win32") {
    return path.join(env.LOCALAPPDATA || path.join(env.USERPROFILE || homedir(), "AppData", "Local"), "legato");
  }
  // The XDG specification says to ignore a relative path, which here would put the state inside the workspace.
  const xdg = env.XDG_DATA_HOME;
  if (platform !== "darwin" && xdg && path.isAbsolute(xdg)) return path.join(xdg, "legato");
  const dataFolder = platform === "darwin" ? "Library/Application Support" : ".local/share";
  return path.join(env.HOME || homedir(), dataFolder, "legato");
}

/** For a file in the state folder. */
export function unwritable(file: string, error: unknown): LegatoError {
  return new LegatoError(
    "usage",
    `${file} cannot be written (${codeOf(error)}). Set LEGATO_HOME to a folder of yours.`,
  );
}

/** Replaces a file whole, and at no moment can another user read it. */
export function writePrivately(file: string, text: string): void {
  const target = existsSync(file) ? realpathSync(file) : file;
  const temporary = `${target}.${process.pid}.tmp`;
  try {
    mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    rmSync(temporary, { force: true });
    writeFileSync(temporary, text, { mode: 0o600, flag: "wx" });
    renameSync(temporary, target);
  } catch (error) {
    throw unwritable(file, error);
  }
}
