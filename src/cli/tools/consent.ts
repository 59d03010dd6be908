import { LegatoError } from "../../core/errors.ts";
import { askLine } from "../ask-line.ts";
import { EXIT_CODES } from "../drive.ts";
import { type Host, interruptible, screensOf } from "../host.ts";
import { dropTypeAhead } from "../type-ahead.ts";

export function canAsk(host: Host): boolean {
  return Boolean(host.stdin.isTTY && host.stderr.isTTY);
}

/** Throws unless the user says yes. `otherwise` tells someone without a terminal how to. */
export async function agree(host: Host, question: string, otherwise: string): Promise<void> {
  if (!canAsk(host))
    throw new LegatoError("usage", `Nothing was changed, since there is no terminal to ask in. ${otherwise}`);
  await cancellable(host, () => dropTypeAhead(host.stdin));
  const answer = await askLine(host, `${question} [y/N] `).catch(() => {
    throw new Cancelled();
  });
  if (!/^y(es)?$/i.test(answer)) throw new LegatoError("usage", "You said no, so nothing was changed.");
}

class Cancelled extends Error {}

/** A command's exit code, with one line if Ctrl-C ended a step of it. */
export async function unlessCancelled(host: Host, command: () => Promise<number>): Promise<number> {
  try {
    return await command();
  } catch (error) {
    if (!(error instanceof Cancelled)) throw error;
    screensOf(host).err.line("legato: Cancelled, so nothing was changed.");
    return EXIT_CODES.cancelled;
  }
}

/** Runs one step of a command. Whatever Ctrl-C makes of that step, it ends as `Cancelled`. */
export function cancellable<Result>(host: Host, step: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  return interruptible(host, (signal) =>
    step(signal).finally(() => {
      if (signal.aborted) throw new Cancelled();
    }),
  );
}
