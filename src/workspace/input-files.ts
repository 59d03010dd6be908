import { readFileSync, statSync } from "node:fs";
import { LegatoError } from "../core/errors.ts";
import { codeOf } from "../system/errors.ts";
import { decodeText } from "./encoding.ts";

export const LARGEST_INPUT_BYTES = 32 * 1024 * 1024;

/** A file that the user named. Every way in which that can go wrong is a usage error. */
export function readInputFile(path: string): Uint8Array {
  let problem: string;
  try {
    const stat = statSync(path);
    const bytes = stat.isDirectory() || stat.size > LARGEST_INPUT_BYTES ? undefined : readFileSync(path);
    if (bytes && bytes.length <= LARGEST_INPUT_BYTES) return bytes;
    problem = stat.isDirectory() ? "is a folder. Name a file" : "is over the limit of 32 MB. Give a smaller file";
  } catch (error) {
    const code = codeOf(error);
    problem = code === "ENOENT" ? "does not exist. Check the path" : `cannot be read (${code}). Check its permissions`;
  }
  throw new LegatoError("usage", `${path} ${problem}.`);
}

/** The same text, whatever encoding and line endings it was saved with. */
export function plainText(bytes: Uint8Array, name: string): string {
  const text = decodeText(bytes)?.text;
  if (text === undefined) throw new LegatoError("usage", `${name} is not text. Save it as plain text first.`);
  if (!text.includes("\n")) return text.replaceAll("\r", "\n");
  // Mixed endings are content, such as a reply that writes a file with CRLF.
  return /(?<!\r)\n/.test(text) ? text : text.replaceAll("\r\n", "\n");
}
