const everyMs = 200;
/** Several times the longest secret, so that one which reaches into the last lines is here whole. */
const keptBytes = 64 * 1024;
const newline = 0x0a;

/** Passes on the end of a running command's output now and then, in whole lines so that no secret is cut in two. */
export class LiveOutput {
  private chunks: Buffer[] = [];
  private bytes = 0;
  private isCut = false;
  private hasNews = false;
  private isOver = false;
  private timer?: NodeJS.Timeout;

  /** `mayShow` is asked after the lines are taken, so that its answer covers all of them. */
  constructor(
    private readonly show: (lines: string) => void,
    private readonly mayShow: () => Promise<boolean>,
  ) {}

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    if (this.bytes > 2 * keptBytes) {
      this.chunks = [Buffer.concat(this.chunks).subarray(-keptBytes)];
      [this.bytes, this.isCut] = [keptBytes, true];
    }
    this.hasNews ||= chunk.includes(newline);
    this.schedule(everyMs);
  }

  end(): void {
    this.isOver = true;
    clearTimeout(this.timer);
  }

  private schedule(afterMs: number): void {
    if (this.hasNews && !this.isOver) this.timer ??= setTimeout(() => this.pass(), afterMs);
  }

  private async pass(): Promise<void> {
    const startedAt = performance.now();
    const kept = Buffer.concat(this.chunks);
    const lines = kept.subarray(this.isCut ? kept.indexOf(newline) + 1 : 0, kept.lastIndexOf(newline) + 1);
    this.hasNews = false;
    const mayShow = await this.mayShow().catch(() => false);
    if (mayShow && !this.isOver && lines.length > 0) this.show(lines.toString());
    this.timer = undefined;
    // The check looks through the workspace, so a large one is looked at less often.
    this.schedule(Math.max(everyMs, 10 * (performance.now() - startedAt)));
  }
}
