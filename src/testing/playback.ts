import { head } from "../core/text.ts";
import type { ResponseWriter } from "./response-writer.ts";
import type { Piece, StreamedReply } from "./script.ts";
import type { BlockStart, Frames } from "./vendor.ts";

const DEFAULT_CHUNK_SIZE = 64;
const POLL_MS = 2;

interface PlaybackLimits {
  maxTokens: number | undefined;
  countTokens: (text: string) => number;
  holdLimitMs: number;
}

/** Streams one reply, piece by piece, in whichever format `frames` speaks. */
export class Playback {
  private open: BlockStart["kind"] | undefined;
  /** How many more characters the request's output limit allows. */
  private room: number;
  private cut = false;

  constructor(
    private readonly reply: StreamedReply,
    private readonly frames: Frames,
    private readonly writer: ResponseWriter,
    private readonly limits: PlaybackLimits,
  ) {
    this.room = charactersWithin(reply.pieces.map(outputOf).join(""), limits);
  }

  async play(): Promise<void> {
    const { reply, frames, writer } = this;
    writer.queue(frames.begin());
    for (const piece of reply.pieces) {
      const goesOn = await this.perform(piece);
      if (!goesOn || !writer.isOpen) return;
      if (this.cut) break;
    }
    const stop = this.cut ? "length" : (reply.stop ?? (this.open === "call" ? "length" : "end"));
    // Reasoning that the limit cut is never signed, and a cut call never stops.
    if (this.open === "text" || (this.open === "reasoning" && stop === "end")) writer.queue(frames.close());
    await this.end(frames.finish(stop, this.limits.countTokens(writer.output), reply));
  }

  /** Gives false if the piece ended the response. */
  private async perform(piece: Piece): Promise<boolean> {
    const { frames, writer } = this;
    const text = outputOf(piece);
    if (typeof piece === "string") await this.write({ kind: "text" }, text);
    else if ("reasoning" in piece) await this.write({ kind: "reasoning" }, text, piece.newBlock);
    else if ("providerCall" in piece) {
      if (this.open && this.open !== "call") writer.queue(frames.close());
      this.open = undefined;
      writer.queue(frames.providerCall(piece));
    } else if ("call" in piece || "moreArgs" in piece) {
      if ("call" in piece)
        await this.write({ kind: "call", name: piece.call, id: piece.id, fromCode: piece.fromCode }, text);
      else if (this.open === "call") await this.writeDeltas(text);
      else throw new Error("moreArgs must follow an unfinished call");
      if (!piece.unfinished && !this.cut) {
        writer.queue(frames.close());
        this.open = undefined;
      }
    } else if ("error" in piece) return this.end(frames.error(piece.error, piece.code));
    else if ("hangUp" in piece && piece.hangUp === "close") return this.end("");
    else {
      await this.flush();
      if ("until" in piece) return this.hold(piece.until);
      await ("waitMs" in piece ? writer.pause(piece.waitMs) : writer.reset());
      return "waitMs" in piece;
    }
    return true;
  }

  private async write(block: BlockStart, text: string, isNew = false): Promise<void> {
    if (this.room === 0 && text) {
      this.cut = true;
      return;
    }
    if (isNew || block.kind === "call" || block.kind !== this.open) {
      if (this.open && this.open !== "call") this.writer.queue(this.frames.close());
      this.writer.queue(this.frames.open(block));
      this.open = block.kind;
    }
    await this.writeDeltas(text);
  }

  private async writeDeltas(whole: string): Promise<void> {
    const { writer, frames } = this;
    const { chunkSize = DEFAULT_CHUNK_SIZE, delayMs } = this.reply;
    this.cut = whole.length > this.room;
    const text = this.cut ? head(whole, this.room) : whole;
    this.room -= text.length;
    for (let at = 0; at < text.length && writer.isOpen; ) {
      const end = at + Math.max(1, chunkSize);
      const splitsPair = (text.codePointAt(end - 1) ?? 0) > 0xffff;
      const delta = text.slice(at, splitsPair ? end + 1 : end);
      at += delta.length;
      writer.queue(frames.delta(delta), delta);
      if (delayMs || writer.isFull) await this.flush();
      if (delayMs) await writer.pause(delayMs);
    }
  }

  private async hold(isMet: () => boolean | Promise<boolean>): Promise<boolean> {
    const { holdLimitMs } = this.limits;
    const deadline = performance.now() + holdLimitMs;
    while (this.writer.isOpen && !(await this.writer.unlessHungUp(Promise.resolve(isMet())))) {
      if (performance.now() > deadline) {
        return this.end(this.frames.error(`the script's "until" was still false after ${holdLimitMs} ms`));
      }
      await this.writer.pause(POLL_MS);
    }
    return true;
  }

  private flush(): Promise<void> {
    return this.writer.flush(this.reply.splitBytes);
  }

  private async end(wire: string): Promise<false> {
    this.writer.queue(wire);
    await this.writer.flush(this.reply.splitBytes, true);
    return false;
  }
}

function outputOf(piece: Piece): string {
  if (typeof piece === "string") return piece;
  if ("reasoning" in piece) return piece.reasoning;
  if ("moreArgs" in piece) return piece.moreArgs;
  if (!("call" in piece)) return "";
  if (typeof piece.args === "string") return piece.args;
  return JSON.stringify(piece.args).slice(0, piece.unfinished ? -1 : undefined);
}

/** The length of the longest start of the text that fits the limit; infinite if all of it does. */
function charactersWithin(text: string, { maxTokens, countTokens }: PlaybackLimits): number {
  if (maxTokens === undefined || countTokens(text) <= maxTokens) return Number.POSITIVE_INFINITY;
  let fits = 0;
  for (let tooLong = text.length; tooLong - fits > 1; ) {
    const middle = (fits + tooLong) >>> 1;
    if (countTokens(text.slice(0, middle)) <= maxTokens) fits = middle;
    else tooLong = middle;
  }
  return fits;
}
