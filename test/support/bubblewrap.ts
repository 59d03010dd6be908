import { spawnSync } from "node:child_process";
import { describe, it } from "vitest";

/** A suite that runs real bubblewrap. Without one that works it is skipped and says so, or fails if CI=true. */
export function describeBubblewrap(name: string, suite: () => void): void {
  if (canConfine()) {
    describe(name, suite);
    return;
  }
  const message = `"${name}" needs bubblewrap 0.12 or later, socat and user namespaces. Install them with: sudo apt-get install bubblewrap socat`;
  if (process.env.CI !== "true") process.stderr.write(`Skipped: ${message}\n`);
  it.skipIf(process.env.CI !== "true")(name, () => {
    throw new Error(message);
  });
}

/** Asks bubblewrap itself, so that a fault in Legato's own probe fails tests instead of skipping them. */
function canConfine(): boolean {
  const run = (...args: string[]) => spawnSync("bwrap", args, { env: { PATH: process.env.PATH }, encoding: "utf8" });
  const [, major, minor] = /(\d+)\.(\d+)/.exec(run("--version").stdout ?? "") ?? [];
  const isRecent = Number(major) > 0 || Number(minor) >= 12;
  return isRecent && run("--unshare-all", "--ro-bind", "/", "/", "socat", "-V").status === 0;
}
