import { isUtf8 } from "node:buffer";
import { LegatoError } from "../core/errors.ts";
import { LARGEST_INPUT_BYTES, plainText } from "../workspace/input-files.ts";

/**
 * Passes lines on as they arrive for as long as they are plain UTF-8, so that a reply can be piped in while it is
 * being written. Any other encoding can be told only from the whole, so the rest is then read to its end.
 */
export async function* textOf(input: AsyncIterable<Buffer>, name: string): AsyncIterable<string> {
  let waiting: Buffer[] = [];
  let size = 0;
  let streaming = true;
  let sentAny = false;
  for await (const chunk of input) {
    size += chunk.length;
    if (size > LARGEST_INPUT_BYTES)
      throw new LegatoError("usage", `${name} is over the limit of 32 MB. Give less at a time.`);
    const lineEnd = streaming ? chunk.lastIndexOf("\n") + 1 : 0;
    const lines = lineEnd > 0 ? Buffer.concat([...waiting, chunk.subarray(0, lineEnd)]) : undefined;
    const isSavedOddly =
      lines && !sentAny && (lines[0] === 0xef || lines.includes(0) || lines[lines.indexOf("\n") - 1] === 0x0d);
    if (lines && (isSavedOddly || !isUtf8(lines))) streaming = false;
    if (!lines || !streaming) waiting.push(chunk);
    else {
      waiting = [chunk.subarray(lineEnd)];
      sentAny = true;
      yield lines.toString();
    }
  }
  const rest = Buffer.concat(waiting);
  yield sentAny && streaming && isUtf8(rest) ? rest.toString() : plainText(rest, name);
}
