import { commandWords } from "../../core/wording/commands.ts";

/** Keeps the start and the end of a stream of any length, in fixed memory. */
export class OutputBuffer {
  private readonly head: Buffer;
  /** A ring, written from where the head is full. */
  private readonly tail: Buffer;
  private total = 0;

  constructor(private readonly halfBytes: number) {
    this.head = Buffer.allocUnsafe(halfBytes);
    this.tail = Buffer.allocUnsafe(halfBytes);
  }

  push(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; ) {
      const into = this.total < this.halfBytes ? this.head : this.tail;
      const copied = chunk.copy(into, this.total % this.halfBytes, at);
      at += copied;
      this.total += copied;
    }
  }

  text(): string {
    const omitted = this.total - 2 * this.halfBytes;
    if (omitted <= 0) return Buffer.concat([this.head, this.tail], this.total).toString();
    const oldest = this.total % this.halfBytes;
    const end = Buffer.concat([this.tail.subarray(oldest), this.tail.subarray(0, oldest)]).toString();
    // Either cut may fall inside a character.
    return (
      this.head.toString().replace(/\uFFFD$/, "") + commandWords.omitted(omitted) + end.replace(/^\uFFFD{1,3}/, "")
    );
  }
}
