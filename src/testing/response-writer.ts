import type { ServerResponse } from "node:http";
import { setImmediate as nextTurn } from "node:timers/promises";
import { sleep, systemClock } from "../core/clock.ts";
import { unlessAborted } from "../system/waiting.ts";
import type { Pacing, RecordedRequest } from "./script.ts";

/** Small enough that a client in the same process gets its turn often, large enough to keep system calls cheap. */
const BATCH_CHARS = 4096;
/** A reset can overtake the data before it, so that data is given time to be read. */
const RESET_GRACE_MS = 25;

/** Writes one response body, keeps the record of what was sent, and notices a hang-up. */
export class ResponseWriter {
  private wire = "";
  private text = "";
  private endedHere = false;
  private readonly closed = new AbortController();

  constructor(
    private readonly response: ServerResponse,
    private readonly record: RecordedRequest,
  ) {
    response.on("close", () => {
      record.hungUp = !this.endedHere;
      this.closed.abort();
    });
  }

  get isOpen(): boolean {
    return !this.closed.signal.aborted;
  }

  get isFull(): boolean {
    return this.wire.length >= BATCH_CHARS;
  }

  /** `text` is the part of the model's output that `wire` carries. */
  queue(wire: string, text = ""): void {
    this.wire += wire;
    this.text += text;
  }

  /** All the model's output so far, written or queued. */
  get output(): string {
    return this.record.sentText + this.text;
  }

  async flush(splitBytes: Pacing["splitBytes"], last = false): Promise<void> {
    const bytes = Buffer.from(this.wire);
    if (this.isOpen) this.record.sentText += this.text;
    this.wire = "";
    this.text = "";
    for (let at = 0; this.isOpen && (at < bytes.length || last); ) {
      const size = Math.max(1, (typeof splitBytes === "function" ? splitBytes() : splitBytes) ?? bytes.length);
      const part = bytes.subarray(at, at + size);
      at += size;
      this.record.bytesSent += part.length;
      // The last bytes and the end go together, or a client that has read enough would seem to have hung up.
      if (last && at >= bytes.length) {
        this.endedHere = true;
        this.response.end(part);
        return;
      }
      if (!this.response.write(part)) await this.drained();
      await nextTurn();
    }
  }

  pause(delayMs: number): Promise<void> {
    return sleep(systemClock, delayMs, this.closed.signal);
  }

  /** Gives undefined as soon as the client hangs up, so that a script that never answers holds nothing open. */
  unlessHungUp<Value>(work: Promise<Value>): Promise<Value | undefined> {
    return unlessAborted(work, this.closed.signal);
  }

  async reset(): Promise<void> {
    await this.pause(RESET_GRACE_MS);
    if (!this.isOpen) return;
    this.endedHere = true;
    this.response.socket?.resetAndDestroy();
  }

  private drained(): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        this.response.off("drain", wake).off("close", wake);
        resolve();
      };
      this.response.on("drain", wake).on("close", wake);
    });
  }
}
