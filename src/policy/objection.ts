import type { Confinement } from "../core/policy.ts";
import type { Lists } from "./boundaries.ts";
import type { CommandAnalysis } from "./commands/index.ts";
import type { Rule } from "./layer.ts";
import type { Mode } from "./modes.ts";
import type { Call, Subject } from "./subjects.ts";

/** A reason not to run a call unasked. */
export interface Objection {
  decision: "ask" | "deny";
  rule: string;
  reason: string;
  subjects: Subject[];
  /** No grant lifts it. */
  everyTime?: boolean;
  /** An allow rule that names all of its subjects lifts it, as one lifts a mode's question. */
  yields?: boolean;
  approvers?: number;
  approverRole?: string;
  barsOwn?: boolean;
  expiresInMs?: number;
}

/** What a rule demands of whoever answers its question. */
export function termsOf({ approvers, approverRole, expiresInMs, selfApproval, grants }: Rule) {
  return { approvers, approverRole, expiresInMs, barsOwn: selfApproval === false, everyTime: grants === false };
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
