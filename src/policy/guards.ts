import { isGitRecord, isWithin } from "../core/paths.ts";
import { policyWords } from "../core/wording/policy.ts";
import { type Objection, type Situation, termsOf } from "./objection.ts";
import { outsideGuard } from "./outside.ts";
import { type ActiveRule, callerMiss, isAboutWrites } from "./rules.ts";
import { type CommandSubject, isOnOverlay, isUnconfined, type PathSubject, requestedReads } from "./subjects.ts";

/** What holds in every mode, whatever the allow rules say. */
export function guards(situation: Situation, rules: ActiveRule[]): Objection[] {
  const named = situation.subjects.filter((subject) => subject.kind === "path");
  const paths = named.filter(({ located }) => !located);
  if (situation.call.phase === "changes") return changeGuards(situation, paths);
  return [
    ...named.flatMap((subject) => (subject.located ? outsideGuard(situation, subject) : [])),
    ...escalationGuards(situation),
    ...commandGuards(situation, rules),
    ...paths.flatMap((subject) => pathGuard(situation, subject) ?? []),
    ...paths.flatMap((subject) => readGuards(situation, subject)),
    ...fileGuards(situation, paths),
  ];
}

/** These leave out what they may not read, or are what the rules were written for. */
const TOOLS_THAT_OBEY_BANS = ["read_file", "grep", "glob", "list_dir"];

/** A rule against `read_file` would be worth nothing if the file could be copied, moved or opened to a command. */
function readGuards({ call, lists }: Situation, subject: PathSubject): Objection[] {
  if (
    subject.access !== "read" ||
    subject.outside ||
    call.phase === "early" ||
    TOOLS_THAT_OBEY_BANS.includes(call.tool)
  )
    return [];
  // Any other rule has met this call by itself.
  const bans = lists.readBans.on(subject.path, call.principal, call.context).filter(({ tool, when }) => tool || when);
  return bans.map((rule) => {
    const decision = rule.decision === "ask" ? "ask" : "deny";
    const reason = rule.reason ?? policyWords.byRule[decision](rule.name);
    return { decision, rule: rule.name, reason, subjects: [subject], ...termsOf(rule) };
  });
}

/** What a path's name does not tell. For a command, the sandbox finds these out. */
function fileGuards({ call, lists, analyses }: Situation, paths: PathSubject[]): Objection[] {
  const { files } = lists;
  if (!files || analyses.length > 0) return [];
  const hides = (path: string) =>
    lists.isHidden(path) || lists.readBans.on(path, call.principal, call.context).length > 0;
  const isCopy = files.hiddenCopies(hides);
  const copies = paths.filter(({ path, access }) => access !== "delete" && isCopy(path) && !hides(path));
  const isHook = files.gitHooks();
  const hooks = paths.filter(({ path, access }) => access !== "read" && isHook(path));
  const objection = (decision: "ask" | "deny", rule: string, reason: string, subjects: PathSubject[]): Objection[] =>
    subjects.length > 0 ? [{ decision, rule, reason, subjects, everyTime: true }] : [];
  const pathsOf = (subjects: PathSubject[]) => subjects.map(({ path }) => path);
  return [
    ...objection("deny", "builtin:hidden", policyWords.hiddenCopies(pathsOf(copies)), copies),
    ...objection("ask", "builtin:protected", policyWords.protectedChange["git-hook"](pathsOf(hooks)), hooks),
  ];
}

/** The sandbox marks the changes that it knows to be protected, but cannot know which other files hold policy. */
function changeGuards(situation: Situation, paths: PathSubject[]): Objection[] {
  const marked = paths.filter(({ protection }) => protection);
  const settings = paths.filter(({ path, protection }) => !protection && situation.lists.isSettings(path));
  return [
    ...[...new Set(marked.flatMap(({ protection }) => protection ?? []))].map((protection): Objection => {
      const subjects = marked.filter((subject) => subject.protection === protection);
      const reason = policyWords.protectedChange[protection](subjects.map(({ path }) => path));
      return { decision: "ask", rule: "builtin:protected", reason, subjects, everyTime: true };
    }),
    ...settings.flatMap((subject) => pathGuard(situation, subject) ?? []),
  ];
}

/** A command that asks for more than the sandbox gives needs a person's yes, each time. */
function escalationGuards({ mode, call, subjects, lists }: Situation): Objection[] {
  const ask = { decision: "ask", subjects, everyTime: true } as const;
  if (isUnconfined(call)) {
    const refusal = lists.forbidsUnconfined
      ? policyWords.mustStayConfined
      : mode === "read-only" && policyWords.readOnly;
    const rule = "builtin:unconfined";
    return [
      refusal
        ? { ...ask, decision: "deny", rule, reason: refusal }
        : { ...ask, rule, reason: policyWords.leavesSandbox },
    ];
  }
  const reads = requestedReads(call);
  const words = call.hosted ? policyWords.namesHidden : policyWords.readsMore;
  return reads.length > 0 ? [{ ...ask, rule: "builtin:read", reason: words(reads) }] : [];
}

function pathGuard({ call, lists }: Situation, subject: PathSubject): Objection | undefined {
  const { path, access } = subject;
  const guard = { subjects: [subject], everyTime: true };
  const isRequested = access === "read" && requestedReads(call).some((read) => isWithin(path, read));
  if (isRequested ? lists.isHiddenOnPurpose(path) : lists.isHidden(path)) {
    // Whether an edit finds its text would tell what the file holds.
    const decision = access === "write" && call.tool !== "edit_file" ? "ask" : "deny";
    return { ...guard, decision, rule: "builtin:hidden", reason: policyWords.hidden(path) };
  }
  // Legato's own tools cannot write there at all.
  if (access !== "read" && call.hosted && isGitRecord(path)) {
    const reason = policyWords.protectedChange["git-hook"]([path]);
    return { ...guard, decision: "ask", rule: "builtin:protected", reason };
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

  if (!confinement.confined && (!confinement.chose || mode === "read-only") && !call.hosted) {
    objections.push(ask("builtin:unconfined", confinement.why || policyWords.unconfined));
  }
  for (const { unanalysable } of analyses) {
    if (unanalysable) objections.push(ask("builtin:unanalysable", policyWords.unanalysable(unanalysable)));
  }

  if (onlyReads || isOnOverlay(call, confinement)) return objections;
  for (const rule of rules) {
    if (!rule.restricts || !isAboutWrites(rule) || callerMiss(rule, call)) continue;
    // None of another agent's commands has an overlay, so there must be a way to say that one is trusted.
    const everyTime = rule.grants === false || (rule.decision === "deny" && !call.hosted);
    objections.push({
      ...ask("builtin:direct", policyWords.direct(rule.name)),
      ...termsOf(rule),
      everyTime,
      yields: call.hosted,
    });
  }
  return objections;
}
