import { stripVTControlCharacters } from "node:util";
import { oneLine } from "../../core/text.ts";

/** A server's words as one line that cannot steer a terminal. */
export function printable(text: string, length: number): string {
  return oneLine(stripVTControlCharacters(text).replace(/[\p{Cc}\p{Cf}\s]+/gu, " "), length);
}
