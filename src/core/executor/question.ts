import { isDeepStrictEqual } from "node:util";
import { digest } from "../digest.ts";
import { sumUp } from "../generated.ts";
import type { ApprovalState } from "../journal/call.ts";
import { questionId } from "../journal/questions.ts";
import type { JsonObject } from "../json.ts";
import type { ApprovalRequest, Approver, Verdict } from "../policy.ts";
import { rolesCover } from "../roles.ts";
import { targetFindings } from "../target-findings.ts";
import { head } from "../text.ts";
import type { Effect, Plan } from "../tool.ts";
import type { FileChange } from "../workspace.ts";
import { ask, needsNames, quorumIn, recordAnswer, statusOf, takesYesFrom, UNNAMED } from "./approval.ts";
import { timed } from "./attempts.ts";
import type { GateContext } from "./context.ts";
import { allEffects, requireWorkspace } from "./effects.ts";
import { waitingRow } from "./ledger.ts";
import { maskText } from "./masking.ts";
import type { Prepared } from "./prepare.ts";
import { adds } from "./quorum.ts";

const LONGEST_PREVIEW_CHARS = 200_000;

/** Stores the question, bound to these exact arguments and file contents, unless it is stored already. */
export async function recordQuestion(
  context: GateContext,
  prepared: Prepared,
  verdict: Verdict,
): Promise<ApprovalState> {
  const { call, phase, tool, risk, args, effects } = prepared;
  const earlier = call.approval?.phase === phase ? call.approval : undefined;
  const subject = subjectOf(prepared, verdict);
  const wasShown = earlier !== undefined && isAsShown(args, earlier);
  const isSame = earlier?.subject === subject && earlier.rule === verdict.rule && !earlier.edited && wasShown;
  const hasEnough = isSame && earlier.approvers >= (verdict.approvers ?? 1);
  if (hasEnough && rolesCover(earlier.approverRoles, verdict.approverRoles) && (earlier.barred || !verdict.barsOwn))
    return earlier;
  const isRedacted = prepared.revealed !== args;
  const preview = isRedacted ? JSON.stringify(args, null, 2) : await previewOf(context, prepared);
  const { rule, approvers = 1, expiresInMs } = verdict;
  const expiresAt = expiresInMs === undefined ? undefined : context.clock.now() + expiresInMs;
  const mask = (text: string) => maskText(context, text);
  const reason = mask(verdict.reason);
  const findings = isRedacted ? [] : (verdict.findings ?? []).map(mask);
  const offer = verdict.offer && mask(verdict.offer.label) === verdict.offer.label ? verdict.offer : undefined;
  const redacts = context.policy.redactions(tool.name, context.principal);
  context.journal.record({
    type: "approval.requested",
    facts: {
      call: call.id,
      phase,
      tool: tool.name,
      risk,
      rule,
      subject,
      earlier: call.approval && (call.approval.earlier ?? 0) + 1,
      approvers,
      approverRoles: verdict.approverRoles,
      barred: verdict.barsOwn ? [...new Set([context.principal.user ?? UNNAMED, ...call.caller.steeredBy])] : undefined,
      redacts,
      requestedAt: context.clock.now(),
      expiresAt,
    },
    content: {
      args,
      parsed: prepared.parsed,
      effects: isRedacted ? [] : withoutSecrets(context, effects),
      preview,
      reason,
      findings,
      offer,
      planned: plannedBy(prepared),
      circumstances: verdict.circumstances,
    },
    ledger: [waitingRow(context, call.id, true)],
  });
  const approval = call.approval as ApprovalState;
  // Whoever wrote the new arguments has agreed to them, unless they raise a different question.
  const agreed = earlier?.edited ? earlier.answers.slice(-1) : (earlier?.answers ?? []);
  // A yes that needed no name may stand under the name of the run's user, whoever gave it.
  const carriesOver = wasShown && earlier.rule === rule && (needsNames(earlier) || !needsNames(approval));
  for (const { by, roles, via } of carriesOver ? agreed : [])
    if (takesYesFrom(approval, { by, roles }))
      recordAnswer(context, call, approval, { decision: "allow", by, roles, via });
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
export async function askApprover(
  context: GateContext,
  prepared: Prepared,
  approval: ApprovalState,
  approver: Approver,
): Promise<void> {
  const { call, tool, revealed, effects } = prepared;
  const { clock, journal, principal } = context;
  const expiry = new AbortController();
  const signal = AbortSignal.any([context.signal, expiry.signal]);
  const remainingMs = (approval.expiresAt ?? Infinity) - clock.now();
  const callOff = remainingMs < 2 ** 31 ? clock.after(remainingMs + 1, () => expiry.abort()) : () => {};
  const preview = revealed === prepared.args ? approval.preview : await previewOf(context, prepared);
  try {
    while (statusOf(approval, clock.now()) === "waiting") {
      await journal.commit();
      const question: ApprovalRequest = {
        ...describeApproval(context.lease.session, approval),
        ...structuredClone({ args: revealed, effects: withoutSecrets(context, effects) }),
        preview,
        principal,
        signal,
      };
      const answer = await ask(approver, question);
      const mustBeNamed = answer?.decision === "allow" && needsNames(approval);
      const by = answer?.by ?? (mustBeNamed ? undefined : principal.user) ?? UNNAMED;
      if (!answer) return;
      const answerer = { by, roles: answer.roles };
      const isNews = takesYesFrom(approval, answerer) && (answer.args || adds(quorumIn(approval), answerer));
      if (answer.decision === "allow" && !isNews) return;
      const args =
        answer.args && context.redactor.conceal(call.id, answer.args, context.policy.redactions(tool.name, principal));
      recordAnswer(context, call, approval, { ...answer, by, args });
    }
  } finally {
    callOff();
  }
}

export function describeApproval(session: string, approval: ApprovalState) {
  const { call, tool, risk, rule, args, effects, preview, reason, findings, approvers, requestedAt, expiresAt } =
    approval;
  const targets = approval.circumstances?.targets;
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
    findings: [...findings, ...targetFindings(targets)],
    ...(targets && { targets: structuredClone(targets) }),
    approvers,
    requestedAt,
  };
  return {
    ...asked,
    ...quorumIn(approval),
    expiresAt,
    scope: approval.offer?.label,
    prefixes: approval.offer?.wider?.map(({ prefix, grant }) => ({ prefix, scope: grant.label })),
  };
}

/** A tool may build the command or the host that it declares from a secret of its own. */
function withoutSecrets({ secrets }: GateContext, effects: Effect[]): Effect[] {
  return effects.map((effect) => {
    if (effect.kind === "command") return { ...effect, command: secrets.mask(effect.command) };
    return effect.kind === "network" ? { ...effect, host: secrets.mask(effect.host) } : effect;
  });
}

export function plannedBy(prepared: Prepared) {
  const planned = allEffects(prepared).slice(prepared.effects.length);
  return planned.length > 0 ? planned : undefined;
}

/** Folders are left out, since an earlier call may have made one that this call was going to. */
export function subjectOf({ phase, request, effects, plan, args, revealed }: Prepared, { basis }: Verdict): string {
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
async function previewOfChanges(context: GateContext, plan: Plan): Promise<string> {
  const { shown, generated } = await sumUp(context.clock, plan.changes, new Set());
  const isAsked = ({ protection }: FileChange) => protection !== undefined;
  // A protected file that was only touched has no diff, but is still named.
  const changes = [...plan.changes.filter(isAsked), ...shown.filter((change) => !isAsked(change))];
  return [requireWorkspace(context.workspace).describe({ ...plan, changes }, "person"), generated]
    .filter(Boolean)
    .join("\n");
}

async function previewOf(
  context: GateContext,
  { call, phase, tool, input, revealed, plan }: Prepared,
): Promise<string> {
  if (plan && phase === "changes") return context.secrets.mask(await previewOfChanges(context, plan));
  if (plan) return context.secrets.mask(requireWorkspace(context.workspace).describe(plan, "person"));
  const own = "execute" in tool && (await timed(context, call.id, tool, (given) => tool.preview?.(input, given)));
  const preview = context.secrets.mask(own || JSON.stringify(revealed, null, 2));
  const hidden = preview.length - LONGEST_PREVIEW_CHARS;
  return hidden > 0 ? `${head(preview, LONGEST_PREVIEW_CHARS)}\n[${hidden} more characters]` : preview;
}
