import { ReadStream } from "node:tty";

/** A question takes keys only once it has been on the screen, with the keyboard still, for this long. */
export const STILL_MS = 500;
const CTRL_C = "\x03";

/** What was typed before a question could be read is no answer to it. Resolves once the keyboard has been still. */
export async function dropTypeAhead(input: NodeJS.ReadStream): Promise<void> {
  if (!(input instanceof ReadStream) || !input.readable) return;
  // Only in raw mode does the terminal hand over a line that has no Enter yet.
  input.setRawMode(true);
  await new Promise<void>((resolve) => {
    const drop = (keys: Buffer | string) => {
      if (keys.includes(CTRL_C)) process.kill(process.pid, "SIGINT");
      else timer.refresh();
    };
    const timer = setTimeout(() => {
      // Keys that came while the process was held up are read before this.
      setImmediate(() => {
        input.off("data", drop);
        clearTimeout(timer);
        resolve();
      });
    }, STILL_MS);
    input.on("data", drop).resume();
  });
  if (input.readable) input.setRawMode(false);
}
