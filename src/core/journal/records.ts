import type { StoredParse } from "../gate/parsing.ts";
import type { Json, JsonObject } from "../json.ts";
import type { Limits } from "../limits.ts";
import type {
  CallPart,
  ImagePart,
  Message,
  Model,
  OpaquePart,
  ReasoningEffort,
  RefusedContent,
  StopReason,
  TextPart,
  TokenUsage,
  ToolSpec,
  UserPart,
} from "../model.ts";
import type { Circumstances, Grant } from "../policy.ts";
import type { Price } from "../price.ts";
import type { LedgerRow, ShareChange } from "../store.ts";
import type { Effect, Outcome, Principal, Risk, Sighting, Tool } from "../tool.ts";
import type { Blobs, Entry, FileChange, PathAccess } from "../workspace.ts";

export type Flow = "inline" | "native" | "text" | "classic";
export type RunStatus = "done" | "failed" | "stuck" | "needs-approval" | "over-budget" | "cancelled";

/** A stretch of the model's output, exactly as it arrived. */
export type Said =
  | TextPart
  | { type: "reasoning"; text: string }
  | { type: "reasoning.end"; data?: Json }
  /** The reasoning before this was masked, and must not be sent back. */
  | { type: "reasoning.dropped" }
  | CallPart
  | OpaquePart;

export type CallForm = "inline" | "reasoning" | "native";
export type Arrival = "whole" | "partial" | "malformed";

export type CutCause =
  "failure" | "blind" | "stray-closer" | "orphan-think" | "cancel" | "refusal" | "new-input" | "rollback" | "review";

/**
 * `cut` and `over-budget`: Legato closed the stream. `failed`: the provider did, for good. The rest broke off and may be
 * retried.
 */
export type RoundStop = StopReason | "cut" | "over-budget" | "failed" | "interrupted" | "silent" | "crashed";

export interface RunError {
  /** The name of a bound, such as `maxRounds`, or the kind of failure. */
  code: string;
  message: string;
}

/** What the core reads of a run's settings, so that a replay can be set up the same way. */
export interface RunSetup {
  /** The model, then its fallbacks. */
  models: Pick<Model, "id" | "contextWindow" | "defaultOutputTokens" | "startsInReasoning">[];
  limits: Limits;
  reasoningEffort?: ReasoningEffort;
  /** The mode that policy judged in. */
  mode: string;
  asks: "approver" | "later" | "nobody";
  singleRound?: boolean;
  checksAnswer?: boolean;
  /** What the stored schema of the answer does not show: that it is of an older draft, or only describes code. */
  answerForm?: "draft-07" | "code";
  hasContext?: boolean;
  /** The names of the run's own secrets, which a resume must be given again. */
  secrets?: string[];
}

/** What the core reads of a tool, and which of its functions the tool has. */
export type ToolTraits = Pick<
  Tool,
  "name" | "schema" | "body" | "risk" | "feedback" | "parallelSafe" | "outputPolicy" | "recovery" | "instructs"
> & { has: ("plan" | "reconcile" | "undo")[] };

/**
 * A fact of the first record that is written after a session is taken up, unless that plainly starts a run. `tools` are
 * those of the epoch that were gone then, or at another version.
 */
export interface Opening {
  opens?: { tools?: Record<string, string | null> };
}

/** Content that is no longer sent to the epoch's model, because its provider refused a request. */
export interface Withholding {
  /** By their hashes. */
  pieces: string[];
  /** Signed reasoning is left out too. */
  newEpoch: boolean;
}

/** One person's request for one exact rollback, which is their yes to whatever a rule asks about it. */
export interface Consent {
  previewId: string;
  by: string;
  mayApprove: boolean;
  at: number;
}

/** Each record's facts, which stay for ever, and its content, which can be erased. */
export interface RecordShapes {
  "epoch.started": {
    facts: {
      epoch: number;
      model: string;
      flow: Flow;
      versions: { name: string; version: string }[];
      providerTools: string[];
    };
    content: {
      system: string;
      tools: ToolSpec[];
      traits: ToolTraits[];
      tags: "none" | "answer" | "anywhere";
      /** The tools whose tags run. */
      taught?: string[];
    };
  };
  "run.started": {
    facts: {
      run: number;
      principal: Principal;
      saw: Sighting[];
      dryRun?: boolean;
      setup: RunSetup;
      revision?: number;
      /** The pending calls that a resume started it for. Its prompt is then Legato's, and the model is not sent it. */
      followsUp?: string[];
    };
    content: {
      prompt: string;
      /** What the model is told of where it is, as it was sent. Absent if it knew all of that already. */
      surroundings?: string;
      attachments: (string | ImagePart)[];
      answer?: { schema: JsonObject; request: string };
      settings: JsonObject;
    };
  };
  "run.resumed": {
    facts: { run: number; principal: Principal; setup: RunSetup; revision?: number };
    content: { settings: JsonObject; surroundings?: string };
  };
  /** What someone said during the run. The record's actor is who. */
  "run.steered": { facts: { id?: string; withdraws?: boolean }; content: { text: string } };
  "round.started": {
    /** `estimate` is Legato's count of the input. `trimmed`: outputs in the receipts were cut to fit the window. */
    facts: {
      round: number;
      estimate: number;
      trimmed?: boolean;
      /** A hash of what is new in the request. */
      request: string;
      /** What the model cost at the time. Absent if it had no price. */
      price?: Price;
      /** The output that the budgets had room for, if any applied. */
      allowance?: number;
    };
    /** Kept as sent, so that history does not change when a later version words receipts differently. */
    content: { receipts: UserPart[] };
  };
  "call.received": {
    facts: {
      call: string;
      tool: string;
      form: CallForm;
      arrival: Arrival;
      openedAt: number;
      /** How much of the round's prose came before it. */
      proseBefore: number;
      awaits?: boolean;
      behindNearMiss?: boolean;
      /** Redaction has changed it, so this is not what the model wrote. */
      concealed?: boolean;
    };
    /** `said` runs from the previous such record to the end of this call. */
    content: { said: Said[]; args: JsonObject; problem?: string };
  };
  "call.decided": {
    facts: {
      call: string;
      tool: string;
      version: string;
      risk: Risk;
      paths: string[];
      /** What the call does to each of those paths. */
      access: PathAccess[];
      /** Effects that only its plan shows, such as on what lies inside a folder. */
      planned?: Effect[];
      decision: "allow" | "deny";
      /** Its hosts and commands are not stored, since policy redacts its arguments. */
      withheld?: boolean;
      /** Policy's own verdict was to ask. */
      asks?: boolean;
      streams?: boolean;
      /** Absent for the call as a whole. */
      phase?: "early" | "changes";
      rule: string;
      /** The people who said yes, if the rule asked. */
      by: string[];
      /** A hash of the exact arguments and file changes that were judged. */
      subject: string;
    };
    /** The rest of what policy judged by, if there was more: the commands and hosts that it `reaches`, and so on. */
    content?: Circumstances & { reaches?: Effect[]; parsed?: StoredParse };
  };
  "approval.requested": {
    facts: {
      call: string;
      /** `changes`: the question is about what a command has staged. */
      phase: "call" | "changes";
      tool: string;
      risk: Risk;
      rule: string;
      subject: string;
      /** How many questions the call asked before this one. Absent for its first. */
      earlier?: number;
      approvers: number;
      /** Those whose call it is, if a rule keeps them from approving it. */
      barred?: string[];
      /** Arguments that must not be stored, and so cannot be given with a later answer. */
      redacts: string[];
      requestedAt: number;
      expiresAt?: number;
    };
    content: {
      args: JsonObject;
      parsed?: StoredParse;
      effects: Effect[];
      planned?: Effect[];
      circumstances?: Circumstances;
      preview: string;
      reason: string;
      findings: string[];
      offer?: Grant;
    };
  };
  /** The record's actor is who answered. */
  "approval.answered": {
    facts: {
      call: string;
      subject: string;
      decision: "allow" | "deny";
      scope: "once" | "session" | "always";
      /** The no is the requester's, who no longer wants the call. */
      withdrawn?: boolean;
    };
    content: { note?: string; args?: JsonObject };
  };
  /** The record's actor is who changed the sharing. It may have held for some time before the journal could be told. */
  "session.shared": { facts: Pick<ShareChange, "number" | "user" | "access"> };
  /** `session` made the grant. The record stands elsewhere if that one could not take it. */
  "grant.revoked": { facts: { grant: string; session?: string } };
  "call.started": {
    facts: {
      call: string;
      tool: string;
      version: string;
      /** For a file tool: what it is about to do, and where the new contents wait. */
      plan?: { changes: FileChange[]; temps: string[]; saw: Sighting[]; onLayer?: boolean };
      /** For any other tool that declares paths: how they stood. */
      snapshot?: { paths: string[]; entries: [string, Entry][] };
      /** It can change nothing but an overlay, so it is safe to run again. */
      contained?: boolean;
      /** The running totals that it was added to. */
      tallies?: string[];
    };
  };
  /** A command has finished on its overlay. The workspace is still untouched. */
  "call.staged": {
    facts: { call: string; changes: FileChange[] };
    content: { output: string; summary?: string; halts?: boolean; exitCode?: number; sideEffects?: Effect[] };
  };
  "call.settled": {
    facts: {
      call: string;
      /** For `redo` and `continue_call`, the tool that really ran. */
      tool: string;
      outcome: Outcome;
      /** The earlier call that this one redid or continued. */
      of?: string;
      risk?: Risk;
      /** The model must see this result before the run can end. */
      blocks?: boolean;
      halts?: boolean;
      /** A command's, if it was not 0. */
      exitCode?: number;
      instructs?: boolean;
      /** The tool said that this success is news. */
      informative?: boolean;
      /** It needed approval and nobody could be asked. */
      unattended?: boolean;
      /** Hashes of the request, and of the request with its result. */
      request?: string;
      fingerprint?: string;
      /** Characters of an unfinished body that were kept. */
      kept?: number;
      /** It was refused while it was still arriving. */
      early?: boolean;
      /** How much of the observation is the call's output, if Legato's remarks follow that. */
      outputChars?: number;
      /** Changes that the intent did not already list. */
      changes?: FileChange[];
      saw?: Sighting[];
      artifact?: string;
      durationMs?: number;
      /** Estimates of what the model wrote for the call, and of the observation that it is sent. */
      tokens?: { written: number; returned: number };
      /** Those tokens at the round's rates, in dollars. It is a share of what rounds cost, and is not added to it. */
      cost?: number;
    };
    content: { target: string; observation: string; summary?: string; sideEffects?: Effect[]; images?: ImagePart[] };
  };
  "call.resolved": {
    facts: { call: string; applied: boolean };
    content: { note: string };
  };
  /** The provider ran a tool of its own, which never passed the gate. */
  "provider.called": { facts: { round: number; tool: string }; content: { input: Json; output?: Json } };
  /** `setup` is present if a person asked for the summary, outside any run. */
  "summary.started": {
    facts: { through: number; setup?: RunSetup } & Pick<Facts<"round.started">, "estimate" | "price" | "allowance">;
  };
  /** `summary` is absent if the attempt failed and another may follow. */
  "summary.attempted": {
    facts: { through: number; usage: TokenUsage; cost?: number };
    content: { summary?: string; outage?: RunError };
  };
  /** `history` stands for every round up to `through` from here on. The sizes are estimated tokens. */
  "context.compacted": { facts: { through: number; before: number; after: number }; content: { history: Message[] } };
  "round.cut": {
    /** Calls numbered `from` and up do not start. Those in `pending` go on waiting, outside the round. */
    facts: { round: number; cause: CutCause; from: number; call?: string; tool?: string; pending?: string[] };
  };
  "round.ended": {
    /** `cost` is in dollars, and absent if the model had no price. */
    facts: {
      round: number;
      stop: RoundStop;
      raw?: string;
      usage: TokenUsage;
      cost?: number;
      endsOnCall: boolean;
      refused?: RefusedContent;
    };
    content: { said: Said[]; prose: string; error?: RunError };
  };
  /** Something that the model is told with the next request. */
  notice: {
    facts: {
      kind:
        | "near-miss"
        | "undo"
        | "resolved"
        | "resumed"
        | "review"
        | "answer"
        | "withheld"
        | "instructions"
        | "repair";
      withheld?: Withholding;
      /** What a repair does to files that a power cut has damaged. */
      changes?: FileChange[];
      /** The instruction file that it carries. */
      file?: string;
    };
    content: { text: string };
  };
  "undo.started": {
    facts: {
      undo: number;
      calls: string[];
      /** Calls in range that cannot be undone. */
      left: string[];
      /** Calls whose file changes it puts back, whether or not the rest of their effect can be undone. */
      restores: string[];
      /** Paths that it leaves alone because they cannot be read or saved. */
      unreachable?: string[];
      changes: FileChange[];
      /** Set when a stray closing tag in this round asked for it, rather than a user. */
      round?: number;
      /** The earlier undo that this one takes back. */
      reverts?: number;
      /** Whom it is judged for, and who has said yes to it. Absent if the loop started it. */
      request?: { principal: Principal; consents: Consent[] };
    };
  };
  /** A stop or a rule kept these calls from being undone. */
  "undo.refused": { facts: { calls: string[]; rules: string[]; consent?: Consent }; content: { reason: string } };
  /** A custom tool's own `undo`, before and after it runs. */
  "call.undoing": { facts: { call: string; rule?: string } };
  "call.undone": { facts: { call: string; undone: boolean }; content?: { problem: string } };
  "undo.ended": { facts: { undo: number; applied: boolean; calls: string[] } };
  /** The user applies some or all of what dry runs staged. */
  "review.started": {
    facts: { changes: FileChange[]; accepted: string[]; rejected: string[]; unreachable?: string[] };
  };
  "review.ended": { facts: Record<string, never> };
  /** The run waits for an approval, with its calls unsettled. */
  "run.parked": { facts: { run: number } };
  "run.ended": {
    /** `waiting`: the session's calls that still waited for approval. */
    facts: { run: number; status: RunStatus; waiting?: string[] };
    content: { text: string; error?: RunError };
  };
}

export type RecordType = keyof RecordShapes;
export type JournalRecord<Type extends RecordType = RecordType> = {
  [T in Type]: { type: T; actor?: string; blobs?: Blobs; ledger?: LedgerRow[] } & RecordShapes[T];
}[Type];
export type Facts<Type extends RecordType> = RecordShapes[Type]["facts"];
export type Settlement = Facts<"call.settled"> & RecordShapes["call.settled"]["content"];
