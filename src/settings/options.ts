import type { JsonObject } from "../core/json.ts";
import type { TargetOrigin } from "../core/targets.ts";
import type { Risk } from "../core/tool.ts";
import type { Authorize } from "../policy/authorize.ts";
import type { Decision } from "../policy/layer.ts";
import type { Mode } from "../policy/modes.ts";
import type { Defaults } from "./defaults.ts";
import type { ProviderToolSetting } from "./tools.ts";

type OneOrMore<Value> = Value | Value[];

export interface ExampleOptions {
  tool?: string;
  args?: JsonObject;
  command?: string;
  risk?: Risk;
  path?: OneOrMore<string>;
  host?: OneOrMore<string>;
  user?: string;
  role?: OneOrMore<string>;
  tenant?: string;
  context?: unknown;
  /** As they stood before the call. */
  totals?: Record<string, number>;
  /** Where each target came from. */
  origins?: Record<string, TargetOrigin>;
  mode?: Mode;
  expect?: Decision;
  rule?: string;
}

export interface RuleOptions
  extends Partial<Record<"tool" | "path" | "command" | "host" | "user" | "role" | "tenant", OneOrMore<string>>> {
  id: string;
  decision?: Decision;
  reason?: string;
  risk?: OneOrMore<Risk>;
  /** A CEL condition. */
  when?: string;
  approvers?: number;
  /** The role that each approver must have. */
  approverRole?: string;
  /** False keeps whoever started or steered a run from approving its calls. */
  selfApproval?: boolean;
  /** A time such as `15m` or `24h`. */
  expires?: string;
  /** False forbids "for the session" and "always". */
  grants?: boolean;
  /** The model does not wait for this network call's result. */
  streams?: boolean;
  /** Arguments that are the tool's targets, as if it had named them itself. */
  targets?: OneOrMore<string>;
  /** Targets that need no approval in the calls that it matches, wherever their values came from. */
  waiveTargets?: OneOrMore<string>;
  /** Arguments that are never stored, as dotted paths. */
  redact?: OneOrMore<string>;
  examples?: ExampleOptions[];
}

export interface TotalOptions {
  tool: OneOrMore<string>;
  when?: string;
  /** CEL. Without it, each call counts as 1. */
  amount?: string;
  window: string;
  per?: "tenant" | "user" | "session";
}

export interface BudgetOptions {
  /** Input and output together. */
  tokens?: number;
  /** In US dollars. */
  cost?: number;
  /** The most calls, by a tool's name or a pattern. */
  calls?: Record<string, number>;
}

/** The library's policy: what a policy file can say, and more files. */
export interface PolicyOptions extends Pick<Defaults, "mode" | "sandbox" | "approvals" | "readable" | "search"> {
  /** Trusted policy files, highest first. */
  from?: OneOrMore<string>;
  /** Tools that the provider runs by itself, out of the gate's sight. None by default. */
  providerTools?: ("web_search" | "code_execution" | ProviderToolSetting)[];
  files?: { hide?: OneOrMore<string>; show?: OneOrMore<string> };
  rules?: RuleOptions[];
  totals?: Record<string, TotalOptions>;
  /** A day is one of UTC, and its budget is shared by all of a tenant's sessions. `perUser` is each user's own. */
  budgets?: { run?: BudgetOptions; session?: BudgetOptions; day?: BudgetOptions & { perUser?: BudgetOptions } };
  /** Tools that these settings name and that this runtime rightly lacks, although it has one with a similar name. */
  otherTools?: OneOrMore<string>;
  network?: { allow?: OneOrMore<string> };
  examples?: ExampleOptions[];
  authorize?: Authorize;
}
