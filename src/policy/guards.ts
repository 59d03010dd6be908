import { policyWords } from "../core/wording/policy.ts";
import type { Objection, Situation } from "./objection.ts";
import { type ActiveRule, callerMiss, isAboutWrites } from "./rules.ts";
import { type CommandSubject, isOnOverlay, type PathSubject } from "./subjects.ts";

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
