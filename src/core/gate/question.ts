import { isDeepStrictEqual } from "node:util";
import type { RunContext } from "../context.ts";
import { digest } from "../digest.ts";
import { sumUp } from "../generated.ts";
import type { ApprovalState } from "../journal/entities.ts";
import { questionId } from "../journal/questions.ts";
import type { JsonObject } from "../json.ts";
import { waitingRow } from "../ledger.ts";
import type { ApprovalRequest, Approver, Verdict } from "../policy.ts";
import { head } from "../text.ts";
import type { Effect, Plan } from "../tool.ts";
import type { FileChange } from "../workspace.ts";
import { approversOf, ask, hasApproved, isBarred, needsNames, recordAnswer, statusOf, UNNAMED } from "./approval.ts";
import { timed } from "./attempts.ts";
import { allEffects, type Checked } from "./checks.ts";
import { need } from "./effects.ts";

const LONGEST_PREVIEW_CHARS = 200_000;

/** Stores the question, bound to these exact arguments and file contents, unless it is stored already. */
export async function request(run: RunContext, checked: Checked, verdict: Verdict): Promise<ApprovalState> {
  const { call, phase, tool, risk, args, effects } = checked;
  const earlier = call.approval?.phase === phase ? call.approval : undefined;
  const subject = subjectOf(checked, verdict);
  const wasShown = earlier !== undefined && isAsShown(args, earlier);
  const isSame = earlier?.subject === subject && earlier.rule === verdict.rule && !earlier.edited && wasShown;
  if (isSame && earlier.approvers >= (verdict.approvers ?? 1) && (earlier.barred || !verdict.barsOwn)) return earlier;
  const isRedacted = checked.revealed !== args;
  const preview = isRedacted ? JSON.stringify(args, null, 2) : await previewOf(run, checked);
  const { rule, approvers = 1, expiresInMs } = verdict;
  const expiresAt = expiresInMs === undefined ? undefined : run.clock.now() + expiresInMs;
  const mask = (text: string) => run.redactor.mask(run.secrets.mask(text));
  const reason = mask(verdict.reason);
  const findings = isRedacted ? [] : (verdict.findings ?? []).map(mask);
  const offer = verdict.offer && mask(verdict.offer.label) === verdict.offer.label ? verdict.offer : undefined;
  const redacts = run.policy.redactions(tool.name, run.principal);
  run.journal.record({
    type: "approval.requested",
    facts: {
      call: call.call,
      phase,
      tool: tool.name,
      risk,
      rule,
      subject,
      earlier: call.approval && (call.approval.earlier ?? 0) + 1,
      approvers,
      barred: verdict.barsOwn
        ? [...new Set([run.principal.user ?? UNNAMED, ...(run.journal.state.run?.steeredBy ?? [])])]
        : undefined,
      redacts,
      requestedAt: run.clock.now(),
      expiresAt,
    },
    content: {
      args,
      parsed: checked.parsed,
      effects: isRedacted ? [] : withoutSecrets(run, effects),
      preview,
      reason,
      findings,
      offer,
      planned: plannedBy(checked),
      circumstances: verdict.circumstances,
    },
    ledger: [waitingRow(run, call.call, true)],
  });
  const approval = call.approval as ApprovalState;
  // Whoever wrote the new arguments has agreed to them, unless they raise a different question.
  const agreed = earlier?.edited ? earlier.answers.slice(-1) : (earlier?.answers ?? []);
  // A yes that needed no name may stand under the name of the run's user, whoever gave it.
  const carriesOver = wasShown && earlier.rule === rule && (needsNames(earlier) || !needsNames(approval));
  for (const { by } of carriesOver ? agreed : [])
    if (!isBarred(approval, by)) recordAnswer(run, call, approval, { decision: "allow", by });
  return approval;
}

/**
 * An edit is parsed like any argument, and may so become another value than its author typed. They are then asked again,
 * and making the same edit once more is a yes to what came of it.
 */
function isAsShown(args: JsonObject, { args: shown, edited = {} }: ApprovalState): boolean {
  const typed = Object.entries({ ...shown, ...edited }).filter(([name]) => edited[name] !== null);
  return isDeepStrictEqual(Object.fromEntries(typed), args);
}

/** Asks until the question is settled, or an answer adds nothing. */
export async function gather(
  run: RunContext,
  checked: Checked,
  approval: ApprovalState,
  approver: Approver,
): Promise<void> {
  const { call, tool, revealed, effects } = checked;
  const { clock, journal, principal } = run;
  const expiry = new AbortController();
  const signal = AbortSignal.any([run.signal, expiry.signal, ...(run.steering ? [run.steering.heard] : [])]);
  const remainingMs = (approval.expiresAt ?? Infinity) - clock.now();
  const callOff = remainingMs < 2 ** 31 ? clock.after(remainingMs + 1, () => expiry.abort()) : () => {};
  const preview = revealed === checked.args ? approval.preview : await previewOf(run, checked);
  try {
    while (statusOf(approval, clock.now()) === "waiting" && !journal.state.round?.steered) {
      await journal.commit();
      const question: ApprovalRequest = {
        ...describeApproval(run.lease.session, approval),
        ...structuredClone({ args: revealed, effects: withoutSecrets(run, effects) }),
        preview,
        principal,
        signal,
      };
      const answer = await ask(approver, question);
      const mustBeNamed = answer?.decision === "allow" && needsNames(approval);
      const by = answer?.by ?? (mustBeNamed ? undefined : principal.user) ?? UNNAMED;
      if (!answer || (answer.decision === "allow" && !answer.args && hasApproved(approval, by))) return;
      if (answer.decision === "allow" && isBarred(approval, by)) return;
      const args =
        answer.args && run.redactor.conceal(call.call, answer.args, run.policy.redactions(tool.name, principal));
      recordAnswer(run, call, approval, { ...answer, by, args });
    }
  } finally {
    callOff();
  }
}

export function describeApproval(session: string, approval: ApprovalState) {
  const { call, tool, risk, rule, args, effects, preview, reason, findings, approvers, requestedAt, expiresAt } =
    approval;
  const asked = {
    id: questionId(approval),
    session,
    call,
    tool,
    risk,
    rule,
    args,
    effects,
    preview,
    reason,
    findings,
    approvers,
    requestedAt,
  };
  return {
    ...asked,
    approvedBy: approversOf(approval),
    barred: approval.barred,
    expiresAt,
    scope: approval.offer?.label,
  };
}

/** A tool may build the command or the host that it declares from a secret of its own. */
function withoutSecrets({ secrets }: RunContext, effects: Effect[]): Effect[] {
  return effects.map((effect) => {
    if (effect.kind === "command") return { ...effect, command: secrets.mask(effect.command) };
    return effect.kind === "network" ? { ...effect, host: secrets.mask(effect.host) } : effect;
  });
}

export function plannedBy(checked: Checked) {
  const planned = allEffects(checked).slice(checked.effects.length);
  return planned.length > 0 ? planned : undefined;
}

/** Folders are left out, since an earlier call may have made one that this call was going to. */
export function subjectOf({ phase, request, effects, plan, args, revealed }: Checked, { basis }: Verdict): string {
  const files = plan?.changes.filter(({ before, after }) => before || after?.kind !== "folder");
  return digest(
    phase +
      request +
      JSON.stringify([
        effects.map((effect) => ("path" in effect ? effect.path : "")),
        files,
        revealed === args && basis,
      ]),
  );
}

/** Protected changes come first, since a long diff is cut short. Ignored files stay, as the question may be about one. */
async function previewOfChanges(run: RunContext, plan: Plan): Promise<string> {
  const { shown, generated } = await sumUp(run.clock, plan.changes, new Set());
  const isAsked = ({ protection }: FileChange) => protection !== undefined;
  // A protected file that was only touched has no diff, but is still named.
  const changes = [...plan.changes.filter(isAsked), ...shown.filter((change) => !isAsked(change))];
  return [need(run.workspace).describe({ ...plan, changes }, "person"), generated].filter(Boolean).join("\n");
}

async function previewOf(run: RunContext, { call, phase, tool, input, revealed, plan }: Checked): Promise<string> {
  if (plan && phase === "changes") return run.secrets.mask(await previewOfChanges(run, plan));
  if (plan) return run.secrets.mask(need(run.workspace).describe(plan, "person"));
  const own = "execute" in tool && (await timed(run, call.call, tool, (context) => tool.preview?.(input, context)));
  const preview = run.secrets.mask(own || JSON.stringify(revealed, null, 2));
  const hidden = preview.length - LONGEST_PREVIEW_CHARS;
  return hidden > 0 ? `${head(preview, LONGEST_PREVIEW_CHARS)}\n[${hidden} more characters]` : preview;
}
