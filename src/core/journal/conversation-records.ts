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
import type { Price } from "../price.ts";
import type { Arrival } from "../scanning.ts";
import type { Principal, SeenFile, Tool } from "../tool.ts";
import type { FileChange } from "../workspace.ts";
import type { CheckFinding } from "./check-log.ts";

export type Flow = "inline" | "native" | "text" | "classic";
export type RunStatus = "done" | "failed" | "stuck" | "needs-approval" | "over-budget" | "cancelled";

/** A stretch of the model's output, exactly as it arrived. */
export type ResponsePart =
  | TextPart
  | { type: "reasoning"; text: string }
  | { type: "reasoning.end"; data?: Json }
  /** The reasoning before this was masked, and must not be sent back. */
  | { type: "reasoning.dropped" }
  | CallPart
  | OpaquePart;

export type CallForm = "inline" | "reasoning" | "native";

export type CutCause =
  | "failure"
  | "surprise"
  | "job"
  | "blind"
  | "stray-closer"
  | "orphan-think"
  | "cancel"
  | "refusal"
  | "new-input"
  | "rollback"
  | "fork"
  | "review";

/**
 * `cut`, `ahead` and `over-budget`: Legato closed the stream. `failed`: the provider did, for good. The rest broke off and may be
 * retried.
 */
export type RoundStop = StopReason | "cut" | "ahead" | "over-budget" | "failed" | "interrupted" | "silent" | "crashed";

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
  /** The run is to end with a plan, and stays read-only when it is resumed. */
  plans?: boolean;
  asks: "approver" | "later" | "nobody";
  /** The reply was written elsewhere and pasted in, so there are no `models`. */
  singleRound?: boolean;
  checksAnswer?: boolean;
  /** What the stored schema of the answer does not show: that it is of an older draft, or only describes code. */
  answerForm?: "draft-07" | "code";
  hasContext?: boolean;
  /** The names of the run's own secrets, which a resume must be given again. */
  secrets?: string[];
}

/** How one run's tools and instructions differ from its runtime's. */
export interface RunScope {
  /** They follow the runtime's own in the system prompt. */
  instructions?: string;
  /** Names and globs of the runtime's tools that it has. By default, all. */
  tools?: string[];
  /** The names of the tools that it was given as definitions. */
  ownTools?: string[];
}

/** What the core reads of a tool, and which of its functions the tool has. */
export type ToolTraits = Pick<
  Tool,
  | "name"
  | "schema"
  | "body"
  | "risk"
  | "feedback"
  | "parallelSafe"
  | "outputPolicy"
  | "recovery"
  | "instructs"
  | "leftOut"
> & { has: ("plan" | "reconcile" | "undo" | "predicts")[] };

/** Content that is no longer sent to the epoch's model, because its provider refused a request. */
export interface Withholding {
  /** By their hashes. */
  pieces: string[];
  /** Signed reasoning is left out too. */
  newEpoch: boolean;
}

/** The records of the model loop: runs, rounds, and what the model wrote and was told. */
export interface ConversationRecords {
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
      /** The tools whose tags run. The first release did not store it. */
      taught?: string[];
    };
  };
  "run.started": {
    facts: {
      run: number;
      principal: Principal;
      saw: SeenFile[];
      dryRun?: boolean;
      setup: RunSetup;
      revision?: number;
      /** The pending calls that a resume started it for. Its prompt is then Legato's, and the model is not sent it. */
      followsUp?: string[];
      /** The id that a chat's client gave the prompt. */
      messageId?: string;
    };
    content: {
      prompt: string;
      /** What the model is told of where it is, as it was sent. Absent if it knew all of that already. */
      surroundings?: string;
      attachments: (string | ImagePart)[];
      answer?: { schema: JsonObject; request: string };
      scope?: RunScope;
      settings: JsonObject;
    };
  };
  "run.resumed": {
    facts: { run: number; principal: Principal; setup: RunSetup; revision?: number; via?: string };
    content: { settings: JsonObject; surroundings?: string };
  };
  /** What someone said during the run. The record's actor is who. */
  "run.steered": { facts: { id?: string; withdraws?: boolean; via?: string }; content: { text: string } };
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
      /** The edit whose `then_run` it is. */
      parent?: string;
      openedAt: number;
      /** How much of the round's prose came before it. */
      proseBefore: number;
      awaits?: boolean;
      behindNearMiss?: boolean;
      /** Redaction has changed it, so this is not what the model wrote. */
      concealed?: boolean;
    };
    /** `said` runs from the previous such record to the end of this call. */
    content: { said: ResponsePart[]; args: JsonObject; problem?: string };
  };
  /** The provider ran a tool of its own, which never passed the gate. */
  "provider.called": { facts: { round: number; tool: string }; content: { input: Json; output?: Json } };
  /** `setup` is present if a person asked for the summary, outside any run. */
  "summary.started": {
    facts: { through: number; setup?: RunSetup } & Pick<
      ConversationRecords["round.started"]["facts"],
      "estimate" | "price" | "allowance"
    >;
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
    facts: {
      round: number;
      cause: CutCause;
      from: number;
      call?: string;
      tool?: string;
      pending?: string[];
      /** An estimate of the tokens that the model had written behind a surprise. */
      tokensBehind?: number;
    };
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
    content: { said: ResponsePart[]; prose: string; error?: RunError };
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
        | "repair"
        | "fork"
        | "check";
      /** Only a failure through the run's changes has a text. */
      check?: CheckFinding;
      withheld?: Withholding;
      /** What a repair does to files that a power cut has damaged. */
      changes?: FileChange[];
      /** The instruction file that it carries. */
      file?: string;
    };
    /** `message` is what people are told, if that is not the text. */
    content: { text: string; message?: string };
  };
  /** The run waits for an approval, with its calls unsettled. */
  "run.parked": { facts: { run: number } };
  "run.ended": {
    /** `waiting`: the session's calls that still waited for approval. `jobs`: those whose jobs still ran. */
    facts: { run: number; status: RunStatus; waiting?: string[]; jobs?: string[]; via?: string };
    content: { text: string; error?: RunError };
  };
}
