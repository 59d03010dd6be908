import type { RecordedRequest } from "./script.ts";

/** Inside a JSON string the quotes would be escaped, so this matches only real fields. */
const NOT_PROMPT = /,"cache_control":\{[^{}]*\}|,"container":"[^"]*"(?=,"tools":)/g;

/**
 * Whether the later request repeats the earlier one byte for byte, up to the brackets that close its last message,
 * and only adds to it. Cache markers are ignored, since they move, and so is the container for provider-side code.
 */
export function extendsRequest(earlier: Pick<RecordedRequest, "raw">, later: Pick<RecordedRequest, "raw">): boolean {
  const before = earlier.raw.replace(NOT_PROMPT, "");
  const after = later.raw.replace(NOT_PROMPT, "");
  let end = before.length;
  while (end > 0 && "]}".includes(before.charAt(end - 1))) end--;
  const stem = before.slice(0, end);
  // After a round that left no answer, the last user message itself grows, and in Chat its parts share one string.
  return after.startsWith(stem) || (stem.endsWith('"') && after.startsWith(`${stem.slice(0, -1)}\\n\\n`));
}
