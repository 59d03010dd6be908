import type { Call } from "../core/journal/call.ts";
import type { CallLog } from "../core/journal/call-log.ts";
import { asksTheSame } from "../core/session/outside-calls.ts";

// A framework's id for a call is its key. Later calls under the same id are `id#2`, `id#3` and so on.

/** Some providers number their calls afresh in every response, as in `call_0` and `functions.pay:0`. */
const COUNTED = /(^|[^a-z\d])\d{1,3}$/i;

/**
 * `isNew` says that the model has just asked for the call. Even then a settled call's key is used again, since a durable
 * workflow may be replaying it, unless the id is of a kind that providers repeat.
 */
export function keyFor({ byKey }: CallLog, id: string, request: Pick<Call, "tool" | "args">, isNew: boolean): string {
  let [key, same]: [string, Call?] = [id];
  for (let number = 2, known = byKey.get(key); known; known = byKey.get(key)) {
    if (asksTheSame(known, request)) same = known;
    key = `${id}#${number++}`;
  }
  const isSpent = same?.settlement && isNew && (COUNTED.test(id) || id === request.tool);
  return (!isSpent && same?.key) || key;
}

export function idIn(key = ""): string {
  return key.replace(/#\d+$/, "");
}
