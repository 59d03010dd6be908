import type { UserPart } from "../model.ts";
import { CheckLog } from "./check-log.ts";
import type { JournalRecord, RecordShapes, Settlement } from "./records.ts";
import type { ModelCall, RunState } from "./rounds.ts";
import { type Charge, Spending, totalCharge } from "./spending.ts";

export function newRun({ facts, content }: JournalRecord<"run.started">): RunState {
  return {
    number: facts.run,
    principal: facts.principal,
    secrets: facts.setup?.secrets,
    dryRun: facts.dryRun === true,
    plans: facts.setup?.plans,
    isPasted: facts.setup?.singleRound === true,
    followsUp: facts.followsUp,
    revision: facts.revision,
    settings: content.settings,
    rounds: [],
    attemptStart: 0,
    answerSchema: content.answer?.schema,
    answerForm: facts.setup?.answerForm,
    hasContext: facts.setup?.hasContext,
    wrongAnswers: 0,
    checks: new CheckLog(),
    hooks: { ran: new Set(), reopenings: 0 },
    summaries: [],
    tasks: [],
    spending: new Spending(),
    failuresInARow: new Map(),
    fingerprints: new Set(),
    longestDrafts: new Map(),
  };
}

/** What a run's first request adds to the conversation. */
export function inputsOf({
  surroundings,
  attachments,
  prompt,
  answer,
}: Omit<RecordShapes["run.started"]["content"], "settings">): UserPart[] {
  return [surroundings, ...attachments, prompt, answer?.request].flatMap((part) =>
    typeof part === "object" ? part : part ? { type: "text" as const, text: part } : [],
  );
}

/** Keeps the counts by which the loop tells a model that is getting somewhere from one that is stuck. */
export function trackProgress(run: RunState, call: ModelCall, settlement: Settlement): void {
  const { outcome, tool, fingerprint, kept } = settlement;
  if (outcome === "ok") run.failuresInARow.delete(tool);
  else if (outcome !== "skipped" && outcome !== "incomplete") {
    run.failuresInARow.set(tool, (run.failuresInARow.get(tool) ?? 0) + 1);
  }
  if (fingerprint) {
    call.novel = !run.fingerprints.has(fingerprint);
    run.fingerprints.add(fingerprint);
  }
  const draft = `${tool} ${settlement.target}`;
  call.grew = (kept ?? 0) > (run.longestDrafts.get(draft) ?? 0);
  if (call.grew) run.longestDrafts.set(draft, kept ?? 0);
}

/** What the run's rounds, its summaries and its sub-agents have used. */
export function chargeOfRun(run: RunState | undefined): Charge {
  const { rounds = [], summaries = [], tasks = [] } = run ?? {};
  return totalCharge([...rounds.flatMap(({ end }) => end ?? []), ...summaries, ...tasks]);
}
