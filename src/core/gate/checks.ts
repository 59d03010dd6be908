import type { RunContext } from "../context.ts";
import { ToolError } from "../errors.ts";
import { type CallState, mayHaveApplied } from "../journal/entities.ts";
import { WITHDRAW } from "../journal/pending.ts";
import type { SessionState } from "../journal/state.ts";
import type { JsonObject } from "../json.ts";
import type { PolicyQuestion, Verdict } from "../policy.ts";
import { leavesOf, REDACTED } from "../redaction.ts";
import { FINISH } from "../run/progress.ts";
import { withinQuotas } from "../spend/quotas.ts";
import type { Effect, Plan, Risk } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import { OMITTED } from "../wording/compaction.ts";
import { pendingWords } from "../wording/pending.ts";
import { judge } from "./approval.ts";
import { toolContext } from "./call-context.ts";
import { riskOf } from "./effects.ts";
import { type Parse, parse } from "./parsing.ts";
import type { Submission } from "./resubmit.ts";
import { type Conclusion, concluded, requestHash, submissionIfAny } from "./settle.ts";

/**
 * A call that has passed the first two stages. `args` are its parsed arguments as the journal may hold them, and
 * `revealed` the same with redacted values put back: the very same object, if there are none.
 */
export interface Validated extends Submission, Parse {
  call: CallState;
  request: string;
  revealed: JsonObject;
  declared: Effect[];
}

/** One that has passed the first five, or the changes that a command has staged. */
export interface Checked extends Validated {
  phase: Exclude<PolicyQuestion["phase"], "early">;
  effects: Effect[];
  plan?: Plan;
  risk: Risk;
}

export function checkVersion({ journal }: RunContext, { pending }: CallState, { tool }: Submission): void {
  const shown = pending?.version ?? journal.state.epoch?.versions.find(({ name }) => name === tool.name)?.version;
  if (shown !== tool.version) throw new ToolError(callWords.otherVersion(tool.name), { outcome: "invalid" });
}

export async function validate(
  run: RunContext,
  call: CallState,
  submission: Submission,
  request: string,
): Promise<Validated> {
  const { tool } = submission;
  const written = run.redactor.reveal(submission.args);
  // A read would answer about the placeholder, as if about the value. Only the model's last words may quote one.
  for (const text of tool.name === FINISH ? [] : leavesOf(written)) {
    const omitted = tool.risk === "read" ? undefined : OMITTED.exec(text)?.[0];
    const placeholder = run.secrets.placeholderIn(text) ?? text.match(REDACTED)?.[0] ?? omitted;
    if (placeholder) throw new ToolError(callWords.holdsPlaceholder(placeholder), { outcome: "invalid" });
  }
  const result = await parse(run, call, submission, { redacts: run.policy.redactions(tool.name, run.principal) });
  const args = result.parsed?.args ?? submission.args;
  const revealed = run.redactor.reveal(args);
  return { ...submission, ...result, call, request, args, revealed, declared: tool.effects(result.input) };
}

/** The lane's rules that depend on what a call really is. */
export async function reasonToLeaveOut(
  run: RunContext,
  { call, tool, input, declared, request }: Validated,
): Promise<Conclusion | undefined> {
  const { state } = run.journal;
  if (call.behindNearMiss && declared.some((effect) => effect.kind === "delete")) {
    return concluded("skipped", callWords.behindNearMiss);
  }
  if (state.roundOf(call).halted && riskOf(tool, declared) !== "read")
    return concluded("skipped", callWords.behindFailedCommand);
  if (tool.name === FINISH && state.round?.blocked) return concluded("skipped", callWords.notFinished);
  if (run.dryRun && "execute" in tool && riskOf(tool, declared) !== "read") {
    const isContained = await tool.isContained?.(input, toolContext(run, call.call, run.signal));
    if (!isContained) return concluded("skipped", callWords.cannotBeStaged);
  }
  if (tool.name === WITHDRAW) return reasonNotToWithdraw(state, String(call.args.call));
  const twin = call.pending ? undefined : [...state.pending.values()].find((other) => asksFor(run, other, request));
  if (twin) return concluded("denied", pendingWords.stillWaits(twin.call));
  const doubtful = state.unknown.get(request);
  // A user who asks again after an interrupted `npm test` means it; one who asks about an order may not.
  const askedAnew = doubtful?.settlement?.risk === "execute" && doubtful.round < (state.run?.rounds[0]?.number ?? 0);
  const writtenKnowingly = call.round > (doubtful?.resolvedAfterRound ?? Infinity);
  if (doubtful && !askedAnew && !writtenKnowingly && mayHaveApplied(doubtful)) {
    return concluded("denied", callWords.repeatsUnknown(doubtful.call));
  }
  return undefined;
}

function reasonNotToWithdraw({ pending }: SessionState, id: string): Conclusion | undefined {
  const call = pending.get(id);
  return call?.approval ? undefined : concluded("invalid", pendingWords.notWaiting(id));
}

/** As the model wrote it, or as an approver has changed it. */
function asksFor(run: RunContext, call: CallState, request: string): boolean {
  const forms = [call, { ...call, edits: undefined }].flatMap((form) => submissionIfAny(run, form) ?? []);
  return forms.some((submission) => requestHash(submission) === request);
}

/** The declared effects, and those that only the plan shows: what lies inside a folder, and the folders above. */
export function allEffects({
  phase,
  effects,
  plan,
}: Pick<Checked, "effects" | "plan"> & Partial<Pick<Checked, "phase">>): Effect[] {
  // The effects of a command's changes were made from their plan.
  if (phase === "changes") return effects;
  const named = new Set(effects.map((effect) => ("path" in effect ? `${effect.kind} ${effect.path}` : "")));
  const planned = [
    ...(plan?.changes ?? []).map(
      ({ path, after, protection }) =>
        ({ kind: after ? "write" : "delete", path, ...(protection && { protection }) }) as const,
    ),
    ...(plan?.reads ?? []).map((path) => ({ kind: "read", path }) as const),
  ];
  return [...effects, ...planned.filter(({ kind, path }) => !named.has(`${kind} ${path}`))];
}

export async function verdictOn(run: RunContext, checked: Checked): Promise<Verdict> {
  const { call, phase, tool, risk, view } = checked;
  const verdict = await judge(run, call.call, {
    phase,
    tool: tool.name,
    risk,
    effects: allEffects(checked),
    ...view,
  });
  return withinQuotas(run, call, tool.name, verdict);
}
