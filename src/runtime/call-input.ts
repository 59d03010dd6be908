import { nestsTooDeep } from "../core/arguments.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import { grouped, head } from "../core/text.ts";
import { syntaxProblems } from "../core/wording/syntax.ts";

const LONGEST_NAME = 256;
const LONGEST_AGENT = 64;

export function checkName(what: string, value: unknown): void {
  if (typeof value !== "string" || value === "" || value.length > LONGEST_NAME)
    throw new LegatoError("usage", `${what} must be text of 1 to ${LONGEST_NAME} characters.`);
}

/** An agent names itself, and the name is shown in many places and never erased, so only plain words are kept. */
export function agentName(given: unknown): string | undefined {
  if (typeof given !== "string") return undefined;
  const words = head(given, 4 * LONGEST_AGENT).match(/[\p{L}\p{N}._/@-]+/gu);
  return words ? head(words.join(" "), LONGEST_AGENT).trim() : undefined;
}

/** A copy as JSON, taken at once, so that what is stored is what runs whatever the caller does with its object. */
export function storable(args: unknown, mostBytes: number): JsonObject {
  // A Map or a Date is an object too, but JSON would drop what it holds.
  if (Object.prototype.toString.call(args) !== "[object Object]")
    throw new LegatoError("usage", "A call's arguments must be an object of plain values. Parse JSON text first.");
  if (nestsTooDeep(args as JsonObject)) throw new LegatoError("usage", syntaxProblems.tooDeep);
  let text: string;
  try {
    text = JSON.stringify(args);
  } catch (error) {
    throw new LegatoError("usage", `A call's arguments must be JSON: ${messageOf(error)}`);
  }
  if (Buffer.byteLength(text) > mostBytes)
    throw new LegatoError(
      "usage",
      `A call's arguments may take ${grouped(mostBytes)} bytes (maxBodyBytes). Send less.`,
    );
  return JSON.parse(text);
}
