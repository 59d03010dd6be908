import fs from "node:fs";
import { stopWords } from "../../../core/wording/commands.ts";
import { attempt } from "../../../system/errors.ts";

const everyMs = 200;

/**
 * When a file is replaced by a rename, as editors save, the kernel drops whatever is mounted over it. A command that
 * works in place would then see the real hidden file, so it is stopped, and nothing more that it prints is passed on.
 */
export class ExposureCheck {
  private pid: number | undefined;
  private timer: NodeJS.Timeout | undefined;
  private exposed = false;

  constructor(
    private readonly standIns: number,
    private readonly onExposed: (why: string) => void,
  ) {}

  watch(pid: number): void {
    if (this.standIns === 0) return;
    this.pid = pid;
    this.timer = setInterval(() => this.isSafe(), everyMs);
  }

  stop(): void {
    clearInterval(this.timer);
    this.pid = undefined;
  }

  isSafe(): boolean {
    if (this.pid === undefined || this.exposed) return !this.exposed;
    attempt(() => {
      const mounts = fs.readFileSync(`/proc/${this.pid}/mountinfo`, "latin1");
      this.exposed = mounts !== "" && mounts.split("/support/hidden/").length - 1 < this.standIns;
    });
    if (this.exposed) this.onExposed(stopWords.exposed);
    return !this.exposed;
  }
}
