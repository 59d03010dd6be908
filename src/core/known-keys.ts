import { LegatoError } from "./errors.ts";
import { isObject } from "./json.ts";
import { suggestion } from "./suggestion.ts";
import { oneLine } from "./text.ts";

/** Every key of a type, so that the compiler notices when the type gains one. */
export type KeysOf<Options> = Record<keyof Options, true>;

/** An option that is misspelt, and so ignored, is a guard or a limit that is silently missing. */
export function refuseUnknownKeys(owner: string, given: unknown, known: Record<string, true>): void {
  if (given === undefined) return;
  if (!isObject(given)) throw new LegatoError("usage", `The options of ${owner} must be an object.`);
  const unknown = Object.keys(given).find((key) => !Object.hasOwn(known, key) && given[key] !== undefined);
  if (unknown === undefined) return;
  const hint = suggestion(unknown, Object.keys(known));
  throw new LegatoError("usage", `${owner} has no option ${oneLine(unknown, 80)}. ${hint}`);
}
