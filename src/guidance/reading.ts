import { closeSync, constants, lstatSync, openSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { guidanceProblems } from "../core/wording/guidance.ts";
import { isSensitive } from "../policy/sensitive.ts";
import { codeOf } from "../system/errors.ts";
import { isInside, pathFrom } from "../system/paths.ts";
import { decodeText } from "../workspace/encoding.ts";
import { statOf } from "../workspace/sandbox/host-paths.ts";

const MOST_BYTES_PER_CHARACTER = 4;

/** A file that cannot serve. The message is the cause, as a clause. */
export class Unusable extends Error {
  constructor(
    cause: string,
    readonly remedy: string,
  ) {
    super(cause);
  }
}

/** A folder that links may not leave, and what to say of one that does. */
export interface Fence {
  folder: string;
  breach: string;
}

/** Where `path` really is, or nothing if it does not exist. */
export function locate(path: string, fence?: Fence): string | undefined {
  if (!exists(path)) return undefined;
  if (!statSync(path, { throwIfNoEntry: false })) throw new Unusable(guidanceProblems.brokenLink, "Mend or remove it");
  const real = realpathSync.native(path);
  if (!fence) return real;
  if (!isInside(real, fence.folder)) throw new Unusable(fence.breach, "Put a copy in its place");
  const inside = pathFrom(fence.folder, real);
  // Git's configuration can hold a token in a remote's address.
  if (
    isSensitive(inside, (name) => statOf(join(fence.folder, name))?.isDirectory() === true) ||
    /(^|\/)\.git(\/|$)/i.test(inside)
  ) {
    throw new Unusable(guidanceProblems.sensitive, "Remove the link");
  }
  return real;
}

export function exists(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch (error) {
    if (codeOf(error) === "ENOTDIR") return false;
    throw error;
  }
}

/** The whole text of a located file, with plain line endings. */
export function readText(real: string, mostCharacters: number): string {
  const tooLong = () => new Unusable(guidanceProblems.tooLong(mostCharacters), "Shorten it");
  const stat = statSync(real);
  if (!stat.isFile()) throw new Unusable(guidanceProblems.notRegular, "Put a text file in its place");
  if (stat.size > (mostCharacters + 1) * MOST_BYTES_PER_CHARACTER) throw tooLong();
  // The flags matter if a link or a pipe has just taken the file's place.
  const descriptor = openSync(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const text = decodeText(readFileSync(descriptor))?.text.replace(/\r\n?/g, "\n");
    if (text === undefined) throw new Unusable(guidanceProblems.notText, "Save it as plain text");
    if (text.length > mostCharacters) throw tooLong();
    return text;
  } finally {
    closeSync(descriptor);
  }
}

/** Restates a system error, and rethrows anything that is not about a file. */
export function asUnusable(error: unknown): Unusable {
  if (error instanceof Unusable) return error;
  const code = codeOf(error);
  if (!code) throw error;
  return new Unusable(guidanceProblems.disk(code), code === "ELOOP" ? "Mend the link" : "Check its permissions");
}

/** What `read` gives, or else nothing and a warning about `file`. */
export function orWarn<Value>(file: string, warnings: string[], read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    const { message, remedy } = asUnusable(error);
    // A project chooses these names, and the warning goes to a terminal.
    warnings.push(`${file} is left out: ${message}. ${remedy}.`.replace(/[\p{Cc}\p{Bidi_Control}]/gu, "?"));
    return undefined;
  }
}
