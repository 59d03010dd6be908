import { isStoreFailure, messageOf } from "../errors.ts";
import { UNNAMED } from "../executor/approval.ts";
import type { SessionContext } from "../executor/context.ts";
import { grantsOf } from "../executor/grants.ts";
import { maskText } from "../executor/masking.ts";
import { isReached, quorumOf, rolesAskedOf } from "../executor/quorum.ts";
import { requestIfAny } from "../executor/request.ts";
import type { Call } from "../journal/call.ts";
import { changesMadeBy } from "../journal/call.ts";
import type { Consent } from "../journal/call-records.ts";
import { inSlices, inTurns } from "../pacing.ts";
import type { PolicyQuestion, Verdict } from "../policy.ts";
import { holdsRedacted } from "../recovery/stored-input.ts";
import { holdersOf } from "../roles.ts";
import { listOf, plural } from "../text.ts";
import type { Principal } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import type { FileChange } from "../workspace.ts";
import type { UndoPlan } from "./plan.ts";

const CALLS_AT_ONCE = 50;

/** Who wants an undo. Asking for a rollback is a yes to it, so those who asked are its `consents`. */
export interface UndoRequest {
  principal: Principal;
  /** Empty if the loop started it by itself. */
  consents: Consent[];
}

export interface Ruling extends Pick<Verdict, "rule" | "reason"> {
  call: string;
  allowed: boolean;
}

type Step = Pick<PolicyQuestion, "phase" | "effects" | "args"> & { lost: string[] };

/** Judges one call's share of an undo: its tool's own `undo`, or some of its files. */
export async function judgeUndo(
  session: SessionContext,
  request: UndoRequest,
  call: Call,
  { lost, ...step }: Step,
): Promise<Ruling> {
  const { policy, stopOn } = session.oversight ?? {};
  const tool = call.intent?.tool ?? call.tool;
  const ruling = (allowed: boolean, rule: string, reason: string): Ruling => {
    return { call: call.id, allowed, rule, reason: maskText(session, reason) };
  };
  // Restoring its files runs none of a withheld tool's code, so only its own `undo` is refused.
  const own = step.phase === "call" ? session.tools.get(tool) : undefined;
  const stop = (await stopOn?.(tool)) ?? (await own?.whyWithheld?.());
  if (stop !== undefined) return ruling(false, "stop", stop);
  try {
    const verdict = await policy?.judge({
      ...step,
      undo: { lost },
      session: session.lease.session,
      call: call.id,
      tool,
      risk: call.overlay ? "execute" : (call.decision?.risk ?? "critical"),
      principal: request.principal,
      context: session.forTools.context,
      grants: () => grantsOf({ ...session, principal: request.principal }),
      total: async () => 0,
    });
    const { decision = "allow", rule = "", reason = "" } = verdict ?? {};
    const missing = verdict && decision === "ask" ? missingConsent(session, request, call, step.phase, verdict) : "";
    return ruling(decision !== "deny" && !missing, rule, `${reason} ${missing}`.trim());
  } catch (error) {
    if (isStoreFailure(error)) throw error;
    return ruling(false, "policy-error", callWords.policyFailed(messageOf(error)));
  }
}

/** What an ask still needs, or nothing if it has been answered. */
function missingConsent(
  { clock }: SessionContext,
  { consents }: UndoRequest,
  call: Call,
  phase: Step["phase"],
  { rule, approvers = 1, approverRoles, barsOwn, expiresInMs = Infinity }: Verdict,
): string {
  const needsNames = approvers > 1 || barsOwn || approverRoles !== undefined;
  // A mode or a guard asks so that the model does not act alone. That is no reason to keep a person from undoing it.
  if (!needsNames && /^(mode|builtin):/.test(rule)) return "";
  // The yes that let a write through covers the loop's putting it back at once.
  if (consents.length === 0) return phase === "changes" ? "" : "Nobody can be asked.";

  const namesOf = (some: Consent[]) => new Set(some.map(({ by }) => by.toLowerCase()));
  const good = consents.filter(({ by, at }) => clock.now() - at < expiresInMs && !(needsNames && by === UNNAMED));
  const owners = call.approval?.barred ?? [call.caller.principal.user ?? UNNAMED, ...call.caller.steeredBy];
  const terms = { approvers, approverRoles, barred: barsOwn ? owners : undefined };
  const yeses = good.filter((consent) => consent.mayApprove || rolesAskedOf(terms, consent).length > 0);
  // Whoever asks alone approves their own request, so it takes one person more.
  const people = approvers + (barsOwn ? 1 : 0);
  if (isReached(quorumOf(terms, yeses)) && namesOf(good).size >= people) return "";
  const who = barsOwn
    ? `${people} named people, with ${plural(approvers, "approver")} who did not start or steer the run,`
    : plural(approvers, needsNames ? "named approver" : "approver");
  const among = approverRoles ? ` That must include ${holdersOf(approverRoles)}.` : "";
  const soFar = listOf([...new Set(good.map(({ by }) => by))]);
  return `It goes ahead once ${who} ${people > 1 ? "have" : "has"} asked for this same rollback.${among}${soFar && ` With this request: ${soFar}.`}`;
}

/** The files that each call changed are put back in that call's name, so they meet the stops and rules on its tool. */
export async function refusedRestores(
  session: SessionContext,
  request: UndoRequest,
  { restores, left, changes }: Pick<UndoPlan, "restores" | "left" | "changes">,
): Promise<Ruling[]> {
  const { calls: log } = session;
  const byPath = new Map<string, FileChange>();
  await inTurns(session.clock, changes, (change) => byPath.set(change.path, change));
  const others = new Set(changes);
  const shares: { call: Call; own: FileChange[] }[] = [];
  for (const id of new Set([...left, ...restores])) {
    const own: FileChange[] = [];
    await inTurns(session.clock, changesMadeBy(log.get(id)), ({ path }) => {
      const change = byPath.get(path);
      if (!change) return;
      own.push(change);
      others.delete(change);
    });
    shares.push({ call: log.get(id), own });
  }
  // What no call changed is only in the way, or on the way.
  const last = shares.at(-1);
  if (last) last.own = [...last.own, ...others];

  const refusals: Ruling[] = [];
  for await (const group of inSlices(session.clock, shares, CALLS_AT_ONCE)) {
    for (const { call, own } of group) {
      const refusal = await refusalOf(session, request, call, own);
      if (refusal) refusals.push(refusal);
    }
  }
  return refusals;
}

async function refusalOf(session: SessionContext, request: UndoRequest, call: Call, changes: FileChange[]) {
  // Without its tool, only the arguments that the call itself carried are known.
  const args = session.redactor.reveal(
    call.parsed?.args ?? requestIfAny(session, call)?.args ?? { ...call.args, ...call.edits },
  );
  const lost = Object.keys(args).filter((name) => holdsRedacted(args[name] ?? null));
  for await (const slice of inSlices(session.clock, changes)) {
    const effects = slice.map(({ path, after }) => ({ kind: after ? "write" : "delete", path }) as const);
    const ruling = await judgeUndo(session, request, call, { phase: "changes", effects, args, lost });
    if (!ruling.allowed) return ruling;
  }
  return undefined;
}

/** `consent` is kept, so that it counts when someone else asks for the same rollback. */
export function recordRefusal(session: SessionContext, actor: string, refusals: Ruling[], consent?: Consent): void {
  const distinct = (field: keyof Omit<Ruling, "allowed">) => [...new Set(refusals.map((refusal) => refusal[field]))];
  session.journal.record({
    type: "undo.refused",
    actor,
    facts: { calls: distinct("call"), rules: distinct("rule"), consent },
    content: { reason: distinct("reason").slice(0, 4).join(" ") },
  });
}
