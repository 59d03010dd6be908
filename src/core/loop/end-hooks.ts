import type { ReplyContext } from "../conversation/context.ts";
import type { RunEnding } from "../conversation/progress.ts";
import { askHook, recordHook } from "../executor/hooks.ts";
import type { RunState } from "../journal/rounds.ts";

const MOST_REOPENINGS = 3;

/** Tells the hooks how the run is about to end, once for each such ending. They may reopen a run that would be `done`. */
export async function runEndHooks(run: ReplyContext, { status, ...said }: RunEnding): Promise<void> {
  const text = run.secrets.mask(said.text);
  const current = run.conversation.run as RunState;
  const ending = `${current.rounds.length} ${status}`;
  for (const hook of run.hooks?.filter(({ on }) => on === "end") ?? []) {
    if (run.signal.aborted || current.hooks.ran.has(`${ending} ${hook.name}`)) continue;
    // The hook may look at the session from outside.
    await run.journal.commit();
    const { refuse, ...reply } = await askHook(run, hook, { on: "end", session: run.lease.session, status, text });
    if (!refuse || status !== "done" || !run.model) {
      recordHook(run, hook, { ending }, reply);
      continue;
    }
    const effect = current.hooks.reopenings < MOST_REOPENINGS ? "reopens" : "ends";
    recordHook(run, hook, { ending, effect }, { ...reply, refuse });
    return;
  }
}
