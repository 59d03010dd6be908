import { isObject } from "../core/json.ts";
import type { ToolResult } from "../core/tool.ts";
import { callWords } from "../core/wording/calls.ts";
import { bufferOf } from "../workspace/encoding.ts";
import { imageOf } from "../workspace/images.ts";
import { OutputBuffer } from "../workspace/sandbox/output-buffer.ts";
import { isEffect, plainEffect } from "./declared-effects.ts";

const RESULT_FIELDS = ["output", "summary", "sideEffects", "informative", "images", "mcp"];
const KEPT_BYTES_AT_EACH_END = 4 * 1024 * 1024;
const MOST_IMAGES = 8;

/** Whatever a user's tool returned, as a result that is safe to store and to send. */
export async function resultOf(returned: unknown, signal: AbortSignal): Promise<ToolResult> {
  const isResult =
    isObject(returned) && "output" in returned && Object.keys(returned).every((key) => RESULT_FIELDS.includes(key));
  const { output, summary, sideEffects, informative, images, mcp }: Record<string, unknown> = isResult
    ? returned
    : { output: returned };
  const given = Array.isArray(images) ? images : [];
  // An image that no provider takes would only cost a refused request.
  const usable = given
    .slice(0, MOST_IMAGES)
    .flatMap((image) => imageOf(Buffer.from(String(image?.data), "base64")) ?? []);
  const collected =
    Symbol.asyncIterator in Object(output) ? await collect(output as AsyncIterable<unknown>, signal) : output;
  const leftOut = given.length - usable.length;
  return {
    output:
      leftOut > 0
        ? callWords.imagesLeftOut(leftOut, typeof collected === "string" ? collected : JSON.stringify(collected))
        : collected,
    summary: typeof summary === "string" ? summary : undefined,
    sideEffects: Array.isArray(sideEffects) ? sideEffects.filter(isEffect).map(plainEffect) : undefined,
    informative: Boolean(informative),
    ...(isObject(mcp) && Array.isArray(mcp.content) && { mcp: { ...mcp, content: mcp.content } }),
    images: usable.length > 0 ? usable : undefined,
  };
}

async function collect(stream: AsyncIterable<unknown>, signal: AbortSignal): Promise<string> {
  const buffer = new OutputBuffer(KEPT_BYTES_AT_EACH_END);
  let chunks = 0;
  for await (const chunk of stream) {
    buffer.push(chunk instanceof Uint8Array ? bufferOf(chunk) : Buffer.from(String(chunk)));
    // A generator that never waits would otherwise keep its own timeout from firing.
    if (++chunks % 1000 === 0) await new Promise(setImmediate);
    signal.throwIfAborted();
  }
  return buffer.text();
}
