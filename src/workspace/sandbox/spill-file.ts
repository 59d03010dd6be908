import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { commandWords } from "../../core/wording/commands.ts";
import { attempt } from "../../system/errors.ts";
import { explainingErrors } from "../disk.ts";

const capBytes = 2 * 1024 * 1024;

/** A job's latest output, in a file of fixed size that is written round and round. */
export class SpillFile {
  private readonly path: string;
  private readonly file: number;
  /** A read may end inside a character. */
  private decoder = new StringDecoder();
  private written = 0;
  private taken = 0;

  constructor(folder: string) {
    this.path = join(folder, `${randomUUID()}.log`);
    this.file = fs.openSync(this.path, "wx", 0o600);
  }

  push(chunk: Buffer): void {
    // On a full disk the job loses output, which is better than the runtime failing.
    attempt(() => {
      for (let at = 0; at < chunk.length; ) {
        const position = this.written % capBytes;
        const count = fs.writeSync(this.file, chunk, at, Math.min(chunk.length - at, capBytes - position), position);
        at += count;
        this.written += count;
      }
    });
  }

  takeNew(): string {
    const from = Math.max(this.taken, this.written - capBytes);
    const lost = from - this.taken;
    const bytes = this.bytesFrom(from);
    this.taken = this.written;
    if (lost === 0) return this.decoder.write(bytes);
    this.decoder = new StringDecoder();
    return commandWords.omitted(lost).trimStart() + this.decoder.write(bytes).replace(/^\uFFFD{1,3}/, "");
  }

  /** The whole lines that are still kept, whether or not they have been taken. */
  peek(isOver: boolean): string {
    const from = Math.max(0, this.written - capBytes);
    const text = this.bytesFrom(from).toString();
    return text.slice(from > 0 ? text.indexOf("\n") + 1 : 0, isOver ? undefined : text.lastIndexOf("\n") + 1);
  }

  /** Nothing more is written. What is there can still be read. */
  close(): void {
    fs.closeSync(this.file);
  }

  private bytesFrom(from: number): Buffer {
    const ring = explainingErrors(this.path, () => fs.readFileSync(this.path));
    const start = from % capBytes;
    return Buffer.concat([ring.subarray(start), ring.subarray(0, start)], this.written - from);
  }
}
