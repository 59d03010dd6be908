import type { RecordedRequest } from "./script.ts";

/** Inside a JSON string the quotes would be escaped, so this matches only real markers. */
const CACHE_MARKER = /,"cache_control":\{[^{}]*\}/g;

/**
 * Whether the later request repeats the earlier one byte for byte, up to the brackets that close its last message,
 * and only adds to it. Cache markers are ignored, since they move.
 */
export function extendsRequest(earlier: Pick<RecordedRequest, "raw">, later: Pick<RecordedRequest, "raw">): boolean {
  const before = earlier.raw.replace(CACHE_MARKER, "");
  const after = later.raw.replace(CACHE_MARKER, "");
  let end = before.length;
  while (end > 0 && "]}".includes(before.charAt(end - 1))) end--;
  const stem = before.slice(0, end);
  // After a round that left no answer, the last user message itself grows, and in Chat its parts share one string.
  return after.startsWith(stem) || (stem.endsWith('"') && after.startsWith(`${stem.slice(0, -1)}\\n\\n`));
}
