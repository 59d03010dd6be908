import { createReadStream } from "node:fs";
import { resolve } from "node:path";
import { LegatoError } from "../../core/errors.ts";
import { codeOf } from "../../system/errors.ts";
import { detectFormat } from "../../workspace/encoding.ts";
import type { Host } from "../host.ts";

/** An export's line holds a call's body, of up to 32 MB, several times over. */
const LONGEST_LINE_CHARS = 400 * 2 ** 20;

/** A file's lines, however it was saved, without holding more than one. */
export async function* linesOf(host: Host, file: string): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let [rest, endedOnReturn] = ["", false];
  try {
    for await (const chunk of createReadStream(resolve(host.cwd(), file)) as AsyncIterable<Buffer>) {
      decoder ??= decoderFor(chunk, file);
      const text = decoder.decode(chunk, { stream: true });
      const pieces = (endedOnReturn ? text.replace(/^\n/, "") : text).split(/\r\n?|\n/);
      endedOnReturn = text.endsWith("\r");
      pieces[0] = rest + pieces[0];
      rest = pieces.pop() ?? "";
      if (rest.length > LONGEST_LINE_CHARS)
        throw new LegatoError("usage", `${file} has a line of over 400 MB. Give a file from \`legato audit export\`.`);
      yield* pieces;
    }
  } catch (error) {
    if (error instanceof LegatoError || !codeOf(error)) throw error;
    throw new LegatoError("usage", `${file} cannot be read (${codeOf(error)}). Name a file that you may read.`);
  }
  yield rest;
}

function decoderFor(start: Uint8Array, file: string) {
  const encoding = detectFormat(start)?.encoding;
  if (encoding === undefined || encoding.startsWith("utf-32"))
    throw new LegatoError("usage", `${file} is not UTF-8 or UTF-16 text. Save it as CSV or plain text first.`);
  // Heads and JSON Lines exports are ASCII, which every other encoding spells as UTF-8 does.
  return new TextDecoder(encoding.startsWith("utf-16") ? encoding : "utf-8");
}
