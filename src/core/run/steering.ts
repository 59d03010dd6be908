import { reasonItCannotFit } from "../context/compaction.ts";
import type { RunContext } from "../context.ts";
import { LegatoError } from "../errors.ts";
import type { SessionState } from "../journal/state.ts";
import type { UserPart } from "../model.ts";

export interface SteerOptions {
  /** Names the person in the journal. Default: the principal's user. */
  by?: string;
  /** Words with an id that the session has heard already are not heard again. */
  id?: string;
  /** The words take the place of an answer: calls that wait for approval are skipped too. */
  withdraws?: boolean;
}

interface Steer extends SteerOptions {
  text: string;
  answer(heard: boolean | Promise<boolean>): void;
}

/** What people say to a run while it is going, until the run takes it in. */
export class Steering {
  /** Told when words arrive. */
  listener?: () => void;
  private waiting: Steer[] = [];
  private closed = false;
  private hearing = new AbortController();

  async add(text: string, { by, id, withdraws }: SteerOptions = {}): Promise<boolean> {
    if (typeof text !== "string" || text.trim() === "") throw new LegatoError("usage", "There is nothing to say.");
    for (const [name, value] of Object.entries({ by, id })) {
      if (value !== undefined && (typeof value !== "string" || value.trim() === ""))
        throw new LegatoError("usage", `${name} must be text, or be left out.`);
    }
    if (this.closed) return false;
    return new Promise((answer) => {
      this.waiting.push({ text, by, id, withdraws, answer });
      // The run may be in the middle of recording something, as when an approver steers.
      queueMicrotask(() => this.listener?.());
    });
  }

  /** Aborts when words are next heard, so that the run does not stay to wait for an approver. */
  get heard(): AbortSignal {
    return this.hearing.signal;
  }

  noteHeard(): void {
    this.hearing.abort();
    this.hearing = new AbortController();
  }

  take(): Steer[] {
    return this.waiting.splice(0);
  }

  close(): void {
    this.closed = true;
    for (const { answer } of this.take()) answer(false);
  }
}

function saidInRun({ run }: SessionState): UserPart[] {
  return run?.rounds.flatMap((round) => round.inputs) ?? [];
}

/** Records the words that have arrived, for the next request to carry. Gives nothing if there were none. */
export function hearSteering(run: RunContext): { withdraws: boolean } | undefined {
  const { journal, principal } = run;
  if (!run.steering || run.signal.aborted) return undefined;
  let heard: { withdraws: boolean } | undefined;
  for (const { text, by = principal.user ?? "user", id, withdraws, answer } of run.steering.take()) {
    const isRepeat = id !== undefined && journal.state.steered.has(id);
    const error = isRepeat ? undefined : reasonItCannotFit(run, [...saidInRun(journal.state), { type: "text", text }]);
    if (!isRepeat && !error) {
      journal.record({ type: "run.steered", actor: by, facts: { id, withdraws }, content: { text } });
      heard = { withdraws: heard?.withdraws === true || withdraws === true };
    }
    // The commit waits a moment, so that the cut which follows the words shares it.
    answer(error ? Promise.reject(new LegatoError("usage", error.message)) : journal.commit().then(() => true));
  }
  if (heard) run.steering.noteHeard();
  return heard;
}
