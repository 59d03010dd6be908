import type { Grant, Verdict } from "../core/policy.ts";
import { type ApproverRole, SELF } from "../core/roles.ts";
import { policyWords } from "../core/wording/policy.ts";
import type { Assessment } from "./assess.ts";
import { valuesMatch, valuesToGrant } from "./grant-values.ts";
import { grantCovers, isGrantFor, offerFor, type Scope } from "./grants.ts";
import { modeObjection } from "./mode-defaults.ts";
import type { Objection } from "./objection.ts";
import type { ActiveRule } from "./rules.ts";
import { isDirect, isUnconfined, lineageOf, requestedReads, type Subject } from "./subjects.ts";

type Ruling = Pick<
  Verdict,
  "decision" | "rule" | "reason" | "approvers" | "approverRoles" | "barsOwn" | "expiresInMs" | "offer"
>;

export function verdictOf(assessment: Assessment, grants: Grant[]): Verdict {
  const { tallies, analyses } = assessment;
  const findings = [
    ...(isDirect(assessment.call) && !isUnconfined(assessment.call) ? [policyWords.notUndoable] : []),
    ...analyses.flatMap((analysis) => analysis.findings),
  ];
  const scripts = analyses.flatMap(({ parts }) => parts.map((part) => part.text));
  const basis = [...scripts, ...requestedReads(assessment.call)].join("\n");
  const ruling = rulingOf(assessment, grants);
  return {
    ...ruling,
    ...(findings.length > 0 && { findings }),
    ...(basis !== "" && { basis }),
    ...(assessment.call.hosted && ruling.decision === "allow" && { isCovered: isCovered(assessment) }),
    ...(tallies.length > 0 && { tallies }),
    ...(ruling.decision !== "deny" && streams(assessment) && { streams: true }),
  };
}

/** What the mode would say if there were no rules. */
export function modeObjections(assessment: Assessment): Objection[] {
  return assessment.subjects.flatMap((subject) => modeObjection(assessment, subject) ?? []);
}

function rulingOf(assessment: Assessment, grants: Grant[]): Ruling {
  const { mode, call, objections } = assessment;
  const ofMode = modeObjections(assessment);
  const byMode: Ruling = { decision: "allow", rule: `mode:${mode}`, reason: policyWords.allowed };
  const denial = [...objections, ...ofMode].find(({ decision }) => decision === "deny");
  if (denial) return { decision: "deny", rule: denial.rule, reason: denial.reason };
  // Whether these ask depends on what lies inside a folder, and they have no body whose cost an early answer could save.
  if (call.phase === "early" && (call.tool === "copy_file" || call.tool === "move_file")) return byMode;

  const isCriticalDelete = call.risk === "critical" && call.effects.some(({ kind }) => kind === "delete");
  const isGrantable = ({ everyTime, barsOwn, approverRole, approvers = 1 }: Objection) =>
    !everyTime && !barsOwn && !approverRole && approvers === 1 && !isCriticalDelete;
  const grantOn = (rule: string, subject: Subject) =>
    grants.find(
      (grant) =>
        isGrantFor(grant, rule, call.tool) &&
        (grant.scope.direct || !isDirect(call)) &&
        (call.phase === "early" || valuesMatch(assessment, rule, (grant.scope as Scope).values)) &&
        lineageOf(subject).some((one) => grantCovers(grant, one)),
    );

  // A rule that speaks of a subject, to allow it or to ask about it, takes the place of the mode's default.
  const allowed = allowedSubjects(assessment);
  const askedAbout = new Set(objections.flatMap(({ subjects }) => subjects));
  for (const reading of assessment.readings) {
    if (reading.outcome !== "open" || reading.rule.decision !== "ask") continue;
    for (const subject of reading.subjects) if (grantOn(reading.rule.name, subject)) askedAbout.add(subject);
  }
  const isSpokenFor = (subject: Subject) => lineageOf(subject).some((one) => allowed.has(one) || askedAbout.has(one));
  const isLifted = ({ yields, subjects }: Objection) =>
    yields &&
    subjects.every((subject) => (subject.kind === "command" && subject.part.readOnly) || isAllowed(allowed, subject));
  const asks = [
    ...objections.filter((objection) => !isLifted(objection)),
    ...ofMode.filter(({ subjects }) => !subjects.every(isSpokenFor)),
  ];

  const open = asks.flatMap((ask) => {
    if (!isGrantable(ask)) return ask;
    const subjects = ask.subjects.filter((subject) => !grantOn(ask.rule, subject));
    return subjects.length === 0 && ask.subjects.length > 0 ? [] : { ...ask, subjects };
  });
  if (open.length > 0) return askOf(open, open.every(isGrantable), assessment);

  const grant = asks[0]?.subjects[0] && grantOn(asks[0].rule, asks[0].subjects[0]);
  if (grant) return { decision: "allow", rule: `grant:${grant.rule}`, reason: policyWords.granted(grant.label) };
  const [rule] = allowed.values();
  if (rule) return { decision: "allow", rule: rule.name, reason: rule.reason ?? policyWords.byRule.allow(rule.name) };
  return byMode;
}

function isAllowed(allowed: Map<Subject, ActiveRule>, subject: Subject): boolean {
  return lineageOf(subject).some((one) => allowed.has(one));
}

function isCovered(assessment: Assessment): boolean {
  const allowed = allowedSubjects(assessment);
  // Legato's own tools stay inside the workspace, so whoever allows one means no more than that.
  const isOutside = (subject: Subject) => subject.kind === "path" && subject.outside;
  return allowed.size > 0 && assessment.subjects.every((one) => isAllowed(allowed, one) && !isOutside(one));
}

function allowedSubjects({ readings, lists }: Assessment): Map<Subject, ActiveRule> {
  const allowed = new Map<Subject, ActiveRule>();
  for (const reading of readings) {
    if (reading.rule.decision !== "allow" || !("subjects" in reading)) continue;
    const isLower = reading.rule.layer.origin !== "organisation";
    for (const subject of reading.subjects) {
      if (subject.kind === "host" && isLower && lists.isBeyondOrganisation(subject.destination)) continue;
      if (!allowed.has(subject)) allowed.set(subject, reading.rule);
    }
  }
  return allowed;
}

/** One question stands for all that are open, on the strictest terms of any. */
function askOf(open: Objection[], mayOffer: boolean, assessment: Assessment): Ruling {
  const { call, analyses, lists } = assessment;
  const weight = ({ approvers = 1, approverRole, barsOwn, rule }: Objection) =>
    approvers + (approverRole ? 0.125 : 0) + (barsOwn ? 0.25 : 0) + (rule === "builtin:unconfined" ? 0.5 : 0);
  const first = open.reduce((a, b) => (weight(b) > weight(a) ? b : a));
  const { rule, approvers = 1 } = first;
  // Whoever answers must hear every rule's reason, since one yes satisfies them all.
  const others = open.filter((ask) => ask.rule !== rule && !ask.rule.startsWith("mode:"));
  const reason = [...new Set([first, ...others].map((ask) => ask.reason))].slice(0, 4).join(" ");
  const expiresInMs = open.reduce((least, ask) => Math.min(least, ask.expiresInMs ?? Infinity), Infinity);
  const subjects = open.flatMap((ask) => (ask.rule === rule ? ask.subjects : []));
  const values = mayOffer && call.phase !== "early" ? valuesToGrant(assessment, rule) : undefined;
  const about = {
    tool: call.tool,
    runsCommand: analyses.length > 0,
    isDirect: isDirect(call),
    home: lists.files?.home,
  };
  const offer = values && offerFor({ ...about, rule, subjects, values });
  // A user's confirming their own call must not stand in for the approver whom another rule wants.
  const wantsAnother = new Set(open.map((ask) => ask.approverRole === SELF)).size > 1;
  return {
    decision: "ask",
    rule,
    reason,
    ...(approvers > 1 && { approvers }),
    ...(open.some((ask) => ask.approverRole) && { approverRoles: approverRolesOf(open, call.principal.user) }),
    ...((wantsAnother || open.some((ask) => ask.barsOwn)) && { barsOwn: true }),
    ...(expiresInMs < Infinity && { expiresInMs }),
    ...(offer && { offer }),
  };
}

/** Every role that any rule names must approve, with as many holders as any rule asks of it. */
function approverRolesOf(open: Objection[], user: string | undefined): ApproverRole[] {
  const most = new Map<string, number>();
  for (const { approverRole: role, approvers = 1 } of open)
    if (role) most.set(role, Math.max(approvers, most.get(role) ?? 0));
  return [...most].map(([role, approvers]) => ({ role, approvers, ...(role === SELF && { user }) }));
}

function streams({ call, subjects, readings }: Assessment): boolean {
  if (call.risk !== "network") return false;
  const waived = readings.flatMap((reading) =>
    reading.rule.streams && reading.outcome === "matched" ? reading.subjects : [],
  );
  return subjects.every((subject) => subject.risk !== "network" || waived.includes(subject));
}
