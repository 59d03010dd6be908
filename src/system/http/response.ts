import type { IncomingHttpHeaders, IncomingMessage } from "node:http";

const DRAIN_LIMIT_MS = 1000;

/** A response body that is pulled, so that a slow reader slows the sender. */
export class HttpResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  private wake: (() => void) | undefined;
  private readonly onReadable = () => this.wake?.();
  private readonly onAbort = () => this.close();
  private released = false;

  constructor(
    private readonly message: IncomingMessage,
    private readonly signal: AbortSignal,
  ) {
    this.status = message.statusCode ?? 0;
    this.headers = message.headers;
    // An error shows as a body that ends without being complete.
    for (const event of ["readable", "end", "close", "error"]) message.on(event, this.onReadable);
    signal.addEventListener("abort", this.onAbort);
    if (signal.aborted) this.close();
  }

  get complete(): boolean {
    return this.message.complete;
  }

  /**
   * All that has arrived, or undefined at the end. Node's own iterator would discard what is buffered when the
   * connection breaks, and that may hold whole calls.
   */
  async read(): Promise<Buffer | undefined> {
    while (!this.signal.aborted) {
      const bytes: Buffer | null = this.message.read();
      if (bytes) return bytes;
      if (this.message.destroyed || this.message.complete) break;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    return undefined;
  }

  /** The start of the body, for a response that is an error. */
  async text(maxBytes: number): Promise<string> {
    const timer = setTimeout(() => this.close(), 5 * DRAIN_LIMIT_MS);
    const chunks: Buffer[] = [];
    for (let size = 0; size < maxBytes; ) {
      const bytes = await this.read();
      if (!bytes) break;
      chunks.push(bytes);
      size += bytes.length;
    }
    clearTimeout(timer);
    if (this.complete) this.release();
    else this.close();
    return Buffer.concat(chunks).toString("utf8", 0, maxBytes);
  }

  /** Nothing more is wanted, but the body is about to end: lets it, so that the connection can be used again. */
  release(): void {
    this.released = true;
    this.signal.removeEventListener("abort", this.onAbort);
    if (this.message.destroyed) return;
    const timer = setTimeout(() => this.message.destroy(), DRAIN_LIMIT_MS).unref();
    this.message.once("close", () => clearTimeout(timer));
    this.message.off("readable", this.onReadable).on("data", () => {});
    this.message.resume();
  }

  /** Hangs up, unless the connection has been released. */
  close(): void {
    this.signal.removeEventListener("abort", this.onAbort);
    if (!this.released) this.message.destroy();
  }
}
