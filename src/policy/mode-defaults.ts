import { isCheckTool } from "../core/project-checks.ts";
import { policyWords } from "../core/wording/policy.ts";
import { destinationText } from "./hosts.ts";
import type { Objection, Situation } from "./objection.ts";
import type { Subject } from "./subjects.ts";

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
  // Whoever set a check up, or trusted the project, has answered this question. The model may have edited a script since.
  if (isCheckTool(call.tool) && !(subject.kind === "command" && subject.part.destroys)) return undefined;
  const reason = isOpen ? undefined : reasonToAsk(situation, subject);
  return reason === undefined ? undefined : object("ask", reason);
}

/** The agent that runs a call has permissions of its own, and would be unusable if both asked about all it does. */
function isLeftToHost({ mode, lists }: Situation, subject: Subject): boolean {
  if (subject.kind === "command") return subject.part.readOnly;
  return mode === "auto" && (subject.kind === "call" || !lists.hasHosts);
}

function reasonToAsk(situation: Situation, subject: Subject): string | undefined {
  const { mode, call, analyses, confinement, lists } = situation;
  if (call.phase === "changes") {
    return mode === "ask" && analyses.some(({ readOnly }) => readOnly) ? policyWords.changedAfterAll : undefined;
  }
  if (call.hosted && isLeftToHost(situation, subject)) return undefined;
  switch (subject.kind) {
    case "path":
      if (mode === "edit" && subject.outside && !confinement?.confined) return policyWords.undeclared;
      return mode === "ask" ? policyWords.write : undefined;
    case "host":
      if (mode !== "auto") return policyWords.network;
      return lists.isListed(subject.destination)
        ? undefined
        : policyWords.unlistedHost(destinationText(subject.destination));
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
