import type { Confinement } from "../core/policy.ts";
import { policyWords } from "../core/wording/policy.ts";
import type { Lists } from "./boundaries.ts";
import type { CommandAnalysis } from "./commands/index.ts";
import { endpointText } from "./hosts.ts";
import type { Mode } from "./modes.ts";
import { type ActiveRule, callerMiss, isAboutWrites } from "./rules.ts";
import { type Call, type CommandSubject, isOnOverlay, type PathSubject, type Subject } from "./subjects.ts";

/** A reason not to run a call unasked. */
export interface Objection {
  decision: "ask" | "deny";
  rule: string;
  reason: string;
  subjects: Subject[];
  /** No grant lifts it. */
  everyTime?: boolean;
  approvers?: number;
  barsOwn?: boolean;
  expiresInMs?: number;
}

/** Everything about a call that is known before its rules are read. */
export interface Situation {
  mode: Mode;
  call: Call;
  subjects: Subject[];
  analyses: CommandAnalysis[];
  /** Present if the call runs a command. */
  confinement?: Confinement;
  lists: Lists;
}

/** What the mode alone says of one subject: nothing, if it allows it. Rules may override an ask. */
export function modeObjection(situation: Situation, subject: Subject): Objection | undefined {
  const { mode, call } = situation;
  const object = (decision: Objection["decision"], reason: string): Objection => ({
    decision,
    rule: `mode:${mode}`,
    reason,
    subjects: [subject],
  });
  if (subject.risk === "read") return undefined;
  // The effects that decide this have yet to arrive.
  const isOpen = call.phase === "early" && call.effects.length === 0 && call.risk !== "critical";
  if (mode === "read-only") {
    const onlyReads = subject.kind === "command" ? subject.part.readOnly : isOpen && call.risk === "execute";
    return onlyReads ? undefined : object("deny", policyWords.readOnly);
  }
  const reason = isOpen ? undefined : reasonToAsk(situation, subject);
  return reason === undefined ? undefined : object("ask", reason);
}

function reasonToAsk({ mode, call, analyses, confinement, lists }: Situation, subject: Subject): string | undefined {
  if (call.phase === "changes") {
    return mode === "ask" && analyses.some(({ readOnly }) => readOnly) ? policyWords.changedAfterAll : undefined;
  }
  switch (subject.kind) {
    case "path":
      if (mode === "edit" && subject.outside && !confinement?.confined) return policyWords.undeclared;
      return mode === "ask" ? policyWords.write : undefined;
    case "host":
      if (mode !== "auto") return policyWords.network;
      return lists.isListed(subject.endpoint) ? undefined : policyWords.unlistedHost(endpointText(subject.endpoint));
    case "command":
      if (subject.part.destroys) return policyWords.dangerous;
      if (mode === "auto") return undefined;
      if (!confinement?.confined) return policyWords.unconfined;
      return subject.part.readOnly ? undefined : policyWords.command;
    case "call":
      if (subject.risk === "network" || subject.risk === "critical") return policyWords[subject.risk];
      return subject.risk === "execute" ? policyWords.unconfined : policyWords.undeclared;
  }
}

/** What holds in every mode, whatever the allow rules say. */
export function guards(situation: Situation, rules: ActiveRule[]): Objection[] {
  const paths = situation.subjects.filter((subject) => subject.kind === "path");
  // The sandbox keeps a command from hidden files and the usual settings, but cannot know which files hold policy.
  const settings = paths.filter(({ path }) => situation.lists.isSettings(path));
  if (situation.call.phase === "changes") return settings.flatMap((subject) => pathGuard(situation, subject) ?? []);
  return [...commandGuards(situation, rules), ...paths.flatMap((subject) => pathGuard(situation, subject) ?? [])];
}

function pathGuard({ call, lists }: Situation, subject: PathSubject): Objection | undefined {
  const { path, access } = subject;
  const guard = { subjects: [subject], everyTime: true };
  if (lists.isHidden(path)) {
    // Whether an edit finds its text would tell what the file holds.
    const decision = access === "write" && call.tool !== "edit_file" ? "ask" : "deny";
    return { ...guard, decision, rule: "builtin:hidden", reason: policyWords.hidden(path) };
  }
  if (access === "read" || !lists.isSettings(path)) return undefined;
  return { ...guard, decision: "ask", rule: "builtin:settings", reason: policyWords.settings(path) };
}

function commandGuards({ mode, call, subjects, analyses, confinement }: Situation, rules: ActiveRule[]): Objection[] {
  if (!confinement) return [];
  const commands = subjects.filter((subject): subject is CommandSubject => subject.kind === "command");
  const ask = (rule: string, reason: string): Objection => ({
    decision: "ask",
    rule,
    reason,
    subjects: commands,
    everyTime: true,
  });
  const objections: Objection[] = [];
  const onlyReads = analyses.every(({ readOnly }) => readOnly);
  if (mode === "read-only" && !onlyReads) return [{ ...ask(`mode:${mode}`, policyWords.readOnly), decision: "deny" }];

  if (!confinement.confined && (!confinement.chose || mode === "read-only")) {
    objections.push(ask("builtin:unconfined", confinement.why || policyWords.unconfined));
  }
  for (const { unanalysable } of analyses) {
    if (unanalysable) objections.push(ask("builtin:unanalysable", policyWords.unanalysable(unanalysable)));
  }

  if (onlyReads || isOnOverlay(call, confinement)) return objections;
  for (const rule of rules) {
    if (!rule.restricts || !isAboutWrites(rule) || callerMiss(rule, call)) continue;
    const { approvers, expiresInMs } = rule;
    const everyTime = rule.grants === false || rule.decision === "deny";
    objections.push({
      ...ask("builtin:direct", policyWords.direct(rule.name)),
      approvers,
      expiresInMs,
      everyTime,
      barsOwn: rule.selfApproval === false,
    });
  }
  return objections;
}
