import { isUtf8 } from "node:buffer";
import { LegatoError, messageOf } from "../core/errors.ts";
import type { Model, ModelEvent } from "../core/model.ts";
import { LARGEST_INPUT_BYTES, plainText } from "../workspace/input-files.ts";

const PIECE_CHARS = 16_384;

/** A model whose one response is a reply that was written elsewhere. It costs nothing. */
export function pastedModel(pieces: AsyncIterable<string> | Iterable<string>): Model {
  async function* stream(): AsyncIterable<ModelEvent> {
    yield { type: "usage", usage: { inputTokens: 0, outputTokens: 0 } };
    try {
      for await (const piece of pieces) {
        for (let start = 0; start < piece.length; start += PIECE_CHARS)
          yield { type: "text", text: piece.slice(start, start + PIECE_CHARS) };
      }
      yield { type: "stop", reason: "end", raw: "end of input" };
    } catch (error) {
      yield { type: "failure", failure: { kind: "rejected", message: messageOf(error) } };
    }
  }
  return { id: "pasted/reply", stream };
}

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
