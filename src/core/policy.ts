import type { JsonObject } from "./json.ts";
import type { ApproverRole } from "./roles.ts";
import type { Target } from "./targets.ts";
import type { Effect, Principal, Risk, ToolContext } from "./tool.ts";

/** A standing yes to what one rule asks about one tool, within a scope. Only policy reads the scope. */
export interface Grant {
  rule: string;
  tool: string;
  scope: JsonObject;
  /** The whole of it in a few words for a person, such as "commands that start with `git diff`". */
  label: string;
}

/** A grant that a person may give, and wider ones that they may choose in its place, each named by a command prefix. */
export interface Offer extends Grant {
  wider?: { prefix: string; grant: Grant }[];
}

/** What a yes with this prefix, or with none, grants. Nothing, if that was not offered. */
export function grantIn(offer: Offer | undefined, prefix: string | undefined): Grant | undefined {
  if (!offer) return undefined;
  const { wider, ...narrowest } = offer;
  return prefix === undefined ? narrowest : wider?.find((one) => one.prefix === prefix)?.grant;
}

export interface PolicyQuestion {
  /**
   * `early`: the call is still arriving, so `args` is empty, and the answer must be no stricter than the final one can
   * be. `changes`: a command has run on an overlay, and `effects` are the file changes that it would now commit.
   */
  phase: "early" | "call" | "changes";
  session: string;
  /** Absent for a call that is only an example. */
  call?: string;
  tool: string;
  risk: Risk;
  /** With resolved paths. */
  effects: Effect[];
  /** As the tool's schema parsed them. A date is ISO text, and a bigint is a number, or text if it is too large for one. */
  args: JsonObject;
  /** Which values are not JSON in the tool's input, by their JSON Pointers. */
  kinds?: Record<string, string>;
  /** Where the values of its targets came from. Absent if the tool has none, in the phase `early`, and for an undo. */
  targets?: Target[];
  principal: Principal;
  context: unknown;
  /** Another agent runs the call, and has permissions of its own to apply after these. */
  hosted?: boolean;
  /**
   * Present if the call is being undone: by its tool's `undo`, or in the phase `changes` by putting its files back.
   * `lost` names the arguments whose real values are gone, since they were redacted.
   */
  undo?: { lost: string[] };
  /** Those of this session and this user. */
  grants(): Promise<Grant[]>;
  /** The sum of the tallies of this name within the last `windowMs`, across the tenant's sessions. */
  total(name: string, windowMs: number): Promise<number>;
}

/** An amount that a call adds to a running total when it starts. */
export interface Tally {
  name: string;
  amount: number;
  /** How long it can still matter. */
  keepMs: number;
  /** It is not taken back if the call fails. */
  stays?: boolean;
}

/** What a verdict rested on besides the call. It is recorded, so that another policy can be tried on the same case. */
export interface Circumstances {
  /** Each running total that was read, as it stood before the call. */
  totals?: { name: string; windowMs: number; before: number }[];
  grants?: Grant[];
  confinement?: Confinement;
  targets?: Target[];
}

export interface Verdict {
  decision: "allow" | "ask" | "deny";
  /** The name of whatever decided. */
  rule: string;
  reason: string;
  /** What analysis found in a command, one short line each. */
  findings?: string[];
  /** What else the verdict rests on, such as the script behind `npm test`. An approval is bound to it. */
  basis?: string;
  /** How many different people must say yes. Default 1. */
  approvers?: number;
  /** The roles that some of them must have. */
  approverRoles?: ApproverRole[];
  /** Nobody who has told the run what to do may be one of them. */
  barsOwn?: boolean;
  /** How long the question, and a yes to it, stay good. */
  expiresInMs?: number;
  /** What "for the session" and "always" would grant. Absent if only this once can be allowed. */
  offer?: Offer;
  /** A rule waives the wait for this network call's result. */
  streams?: boolean;
  /** For a hosted call: allow rules name all that it does, so its agent need not ask either. */
  isCovered?: boolean;
  tallies?: Tally[];
  circumstances?: Circumstances;
}

export interface Policy extends Partial<Pick<Boundaries, "hostAccess">> {
  judge(question: PolicyQuestion): Promise<Verdict>;
  /** The arguments of this tool that must never be stored, as dotted paths in which `*` is any key or index. */
  redactions(tool: string, principal: Principal): string[];
  /** The arguments that rules name as this tool's targets, beside its own. */
  targets?(tool: string): string[];
  /** Calls of this tool read or add to running totals, so they must be judged one at a time. */
  usesTotals(tool: string): boolean;
  /** Some rule waives the wait for this network tool's results, so the model is not taught to stop after it. */
  mayStream(tool: string): boolean;
}

/** What effects answer to where no gate is passed: undos, reconciling, and accepting a dry run. */
export interface Oversight {
  policy?: Pick<Policy, "judge">;
  /** Why an operator has stopped this tool, if one has. */
  stopOn?(tool: string): Promise<string | undefined>;
  /** False if the host does not let this session's principal answer what a rule asks. */
  mayApprove?: boolean;
}

/** What policy hides from tools that reach further than the paths and hosts which they declare. */
export interface Boundaries {
  /** No tool may read this resolved path, or anything under it. `context` is the run's, for rules with a condition. */
  hides(path: string, principal: Principal, context?: unknown): boolean;
  /** Equal for two runs only if the same paths are hidden from both. Nothing, if that cannot be told. */
  readerKey?(principal: Principal, context: unknown): string | undefined;
  /** The host's `authorize` would not let `read_file` have this path unasked. */
  hostRefuses?(path: string, call: ToolContext): Promise<boolean>;
  /** It is hidden only because files of that name tend to hold secrets, so a person may let a command read it. */
  hidesByName?(path: string, principal: Principal, context?: unknown): boolean;
  /** The files in the workspace that policy was read from. */
  readonly policyFiles?: string[];
  /** `host` is a lower-case name or a bare IP address. */
  hostAccess(host: string, port: number, principal: Principal): "listed" | "unlisted" | "denied";
  /** False if no host is listed, so that commands need no proxy. */
  readonly listsHosts: boolean;
  /** A loopback address is listed, so to a command `127.0.0.1` means the user's machine and not the sandbox. */
  readonly listsLoopback?: boolean;
}

/** Which tools are worth offering to a model. */
export interface Offering {
  /** No call of this tool could be allowed, whatever its arguments. `context` is the run's. */
  alwaysDenies(tool: { name: string; risk: Risk }, principal: Principal, context?: unknown): boolean;
}

/** Whether commands are confined. If they are not, either the user `chose` that, or `why` gives cause and remedy. */
export type Confinement = { confined: true; overlay: boolean } | { confined: false; chose: boolean; why: string };

interface Question {
  /** Names this very question. A call that is asked about again has a new one. */
  id: string;
  session: string;
  call: string;
  tool: string;
  args: JsonObject;
  risk: Risk;
  effects: Effect[];
  /** A diff for file changes; otherwise the tool's own preview, or its arguments. */
  preview: string;
  /** The rule that asks, and why. */
  rule: string;
  reason: string;
  /** What analysis found in a command, and a line for each target that nobody trusted gave. Show them as plain text. */
  findings: string[];
  /** Where the values of its targets came from. */
  targets?: Target[];
  /** How many different people must say yes, and who has. */
  approvers: number;
  approvedBy: string[];
  /** Each role that must approve, with those of its holders who have. */
  approverRoles?: (ApproverRole & { approvedBy: string[] })[];
  /** Those whose yes does not count, since the call is their own. */
  barred?: string[];
  /** What a yes for the session, or for always, would cover. Absent if only this once can be allowed. */
  scope?: string;
  /** Command prefixes that such a yes may choose, each with what it would then cover. */
  prefixes?: { prefix: string; scope: string }[];
  requestedAt: number;
  expiresAt?: number;
}

export interface ApprovalRequest extends Question {
  principal: Principal;
  /** Aborts when the answer is no longer wanted. */
  signal: AbortSignal;
}

/** A stored question. The call runs or is refused only when its run is resumed, or its caller makes it again. */
export interface Approval extends Question {
  status: "waiting" | "approved" | "denied" | "withdrawn" | "expired";
  /** Who made the call, and the call on whose behalf they did. */
  origin: "model" | "agent" | "hook";
  parent?: string;
  /** The name that an outside agent gave. */
  agent?: string;
}

export interface ApprovalDecision {
  decision: "allow" | "deny";
  /** Names the person. Default: the principal's user, except where a rule must know who said yes. */
  by?: string;
  /** That person's roles, which a rule with `approverRole` asks for. */
  roles?: string[];
  /** Goes to the model with a refusal. */
  note?: string;
  scope?: "once" | "session" | "always";
  /** With the scope `session` or `always`: one of the question's `prefixes`. Any other grants nothing. */
  prefix?: string;
  /** Arguments to change; `null` removes one. The call is then checked again from the start. */
  args?: JsonObject;
  /** The `id` of the question that was seen. The answer is refused if another has taken its place. */
  question?: string;
  /** With `deny`: the no is the requester's, who no longer wants the call. */
  withdrawn?: boolean;
}

/** `park` stores the question, and ends the run until someone answers it. */
export type ApprovalAnswer = boolean | ApprovalDecision | { decision: "park" };
export type Approver = (request: ApprovalRequest) => ApprovalAnswer | Promise<ApprovalAnswer>;
