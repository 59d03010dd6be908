import { reasonItCannotFit } from "../compaction/compaction.ts";
import type { ReplyContext } from "../conversation/context.ts";
import { LegatoError } from "../errors.ts";
import { ask } from "../executor/approval.ts";
import { saidIn } from "../journal/rounds.ts";
import type { ApprovalAnswer, ApprovalRequest } from "../policy.ts";

/** Records the words that have arrived, for the next request to carry. Gives nothing if there were none. */
export function recordSteering(run: ReplyContext): { withdraws: boolean } | undefined {
  const { journal, conversation, principal } = run;
  if (!run.steering || run.signal.aborted) return undefined;
  let heard: { withdraws: boolean } | undefined;
  for (const { text, by = principal.user ?? "user", via, id, withdraws, answer } of run.steering.take()) {
    const isRepeat = id !== undefined && conversation.steered.has(id);
    const error = isRepeat ? undefined : reasonItCannotFit(run, [...saidIn(conversation.run), { type: "text", text }]);
    if (!isRepeat && !error) {
      journal.record({ type: "run.steered", actor: by, facts: { id, withdraws, via }, content: { text } });
      heard = { withdraws: heard?.withdraws === true || withdraws === true };
    }
    // The commit waits a moment, so that the cut which follows the words shares it.
    answer(error ? Promise.reject(new LegatoError("usage", error.message)) : journal.commit().then(() => true));
  }
  if (heard) run.steering.noteHeard();
  return heard;
}

/** The run's approver, except that it stops waiting for an answer once someone has said something to the run. */
export function approverUntilSteered({ approver, steering, conversation }: ReplyContext) {
  if (!approver) return undefined;
  return async (request: ApprovalRequest): Promise<ApprovalAnswer> => {
    if (conversation.round?.steered) return { decision: "park" };
    const signal = steering ? AbortSignal.any([request.signal, steering.heard]) : request.signal;
    return (await ask(approver, { ...request, signal })) ?? { decision: "park" };
  };
}
