import type { Verdict } from "../core/policy.ts";
import type { Risk } from "../core/tool.ts";
import type { Condition } from "./conditions.ts";
import type { Mode } from "./modes.ts";

export type Decision = Verdict["decision"];

export const DECISIONS = ["allow", "ask", "deny"] as const satisfies Decision[];

/** Every matcher that is present must match, by any one of its values. */
export interface Rule {
  id: string;
  /** Where it is written, as `file:line`. */
  place: string;
  decision?: Decision;
  reason?: string;
  tool?: string[];
  risk?: Risk[];
  path?: string[];
  command?: string[];
  /** A word that the shell computes is not taken for every word that it could become. */
  asWritten?: boolean;
  host?: string[];
  user?: string[];
  role?: string[];
  tenant?: string[];
  when?: Condition;
  approvers?: number;
  /** The role that each of them must have. */
  approverRole?: string;
  expiresInMs?: number;
  /** False keeps a user from approving their own calls. */
  selfApproval?: boolean;
  /** False forbids standing grants. */
  grants?: boolean;
  streams?: boolean;
  redact?: string[];
  /** Arguments that are the tool's targets, as if it had named them itself. */
  targets?: string[];
  /** Targets that need no approval in the calls that it matches, wherever their values came from. */
  waiveTargets?: string[];
}

/** A running total, which the conditions of its own layer read as `totals.<name>`. */
export interface Total {
  name: string;
  place: string;
  tool: string[];
  when?: Condition;
  /** Without it, each call counts as 1. */
  amount?: Condition;
  windowMs: number;
  per: "tenant" | "user" | "session";
}

/** One settings file, or the library's options, checked and reduced to what it is trusted to say. */
export interface PolicyLayer {
  origin: "organisation" | "user" | "file" | "project" | "options";
  /** The file's path, or a name for options. */
  source: string;
  /** Where the file lies in the workspace, if it does: tools must not rewrite it unasked. */
  workspacePath?: string;
  rules: Rule[];
  totals: Total[];
  /** `network.allow`. An empty list differs from none: an organisation's leaves lower layers nothing to list. */
  hosts?: string[];
  hide: string[];
  show: string[];
  /** An organisation's limits: the loosest mode, and `auto` if commands may not run unconfined by choice. */
  caps?: { mode?: Mode; sandbox?: "auto" | "none" };
}
