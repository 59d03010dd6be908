import type { ElicitationAnswer } from "../../core/elicitation.ts";
import type { Flow, RunError } from "../../core/journal/conversation-records.ts";
import type { JsonObject } from "../../core/json.ts";
import type { ApprovalDecision } from "../../core/policy.ts";
import type { SessionKey } from "../../core/store.ts";
import type { Principal } from "../../core/tool.ts";
import type { Mode } from "../../policy/modes.ts";
import type { Attachment } from "../../workspace/attachments.ts";

/** What a caller may choose for a run, within what the tenant allows. */
export interface Choices {
  model?: string;
  mode?: Mode;
  flow?: Flow;
  maxRounds?: number;
  maxTokens?: number;
  maxCost?: number;
}

export interface Input {
  prompt: string;
  /** `data` is base64. */
  attachments?: ({ name: string; text: string } | { name: string; data: string })[];
  output?: JsonObject;
  dryRun?: boolean;
  /** Names and globs of the tenant's tools that this run has. By default, all. */
  tools?: string[];
  /** Follows the tenant's `instructions` in the system prompt, for this run. */
  instructions?: string;
}

export function attachmentsOf({ attachments = [] }: Input): Attachment[] {
  return attachments.map((one) => ("data" in one ? { name: one.name, bytes: Buffer.from(one.data, "base64") } : one));
}

export interface RunSpec {
  principal: Principal;
  choices: Choices;
  /** The id of the key that asked for it. Revoking that key cancels the run. */
  key?: string;
  /** The run's own secrets and its context, encrypted. They go once the run has ended, and none of its calls waits. */
  sealedSecrets?: string;
  /** Dropped once the journal has it. */
  input?: Input & { messageId?: string };
  /** Who asked for the run to be resumed, if that is how the entry began. */
  resumedBy?: string;
  resumedVia?: string;
  /** The run is to follow up on a pending call, which this names with its question and answer. */
  followsUp?: string;
  /** By run, the keys and secrets of earlier entries, which are needed to run the calls that they left waiting. */
  earlier?: Record<number, Pick<RunSpec, "key" | "sealedSecrets">>;
  /** The journal's last record when the entry was last parked. */
  parkedSeq?: number;
  /** The parked entry that this one replaced. It comes back if this one's run cannot start. `order` is its spec. */
  replaced?: { run: number; afterSeq: number; order: RunSpec };
  /** It is a follow-up that could not start, so the session stands as it did before. */
  neverStarted?: true;
}

/** By run, the keys and secrets that an entry hands on to the one that replaces it. */
export function credentialsOf({ run, spec }: Pick<QueueEntry, "run" | "spec">): NonNullable<RunSpec["earlier"]> {
  return { ...spec.earlier, [run]: { key: spec.key, sealedSecrets: spec.sealedSecrets } };
}

/** The spec of an entry that is parked. It keeps secrets only for the runs that still have a call waiting. */
export function parkedSpec({ run, spec }: QueueEntry, runsWaiting: number[]): RunSpec {
  const earlier = Object.entries(spec.earlier ?? {}).filter(([number]) => runsWaiting.includes(Number(number)));
  return {
    ...spec,
    input: undefined,
    replaced: undefined,
    sealedSecrets: runsWaiting.includes(run) ? spec.sealedSecrets : undefined,
    earlier: earlier.length > 0 ? Object.fromEntries(earlier) : undefined,
  };
}

/**
 * A session's place in the run queue: a request to take one run to its end. How far the run has got is read from the journal, never from
 * here. A session has at most one entry, and none once its run has ended, unless a call still waits for approval.
 */
export interface QueueEntry extends SessionKey {
  run: number;
  /** `failed`: the run could not be started or resumed, so the journal does not say why. */
  state: "active" | "parked" | "failed";
  /** Changes with every message and update, so that a driver with a stale view cannot overwrite the entry. */
  version: number;
  /** What the journal holds up to here came before this entry. */
  afterSeq: number;
  spec: RunSpec;
  /** Why it failed. On any other entry: why the follow-up that had replaced it could not start. */
  error?: RunError;
}

/** What reaches a run from outside while its writer holds the session. */
export type Message = { by: string; via?: string } & (
  | { kind: "cancel" }
  /**
   * `roles` and `key` are for the run that the words start, if they come too late for this one. `messageId` is the id
   * that a chat's client gave them.
   */
  | { kind: "steer"; messageId?: string; text: string; roles: Principal["roles"]; key?: string }
  | ({ kind: "answer"; call: string } & ApprovalDecision)
  | { kind: "elicitation"; call: string; number: number; answer: ElicitationAnswer }
);

export type InboxMessage = Message & { id: string };

/** What a run is doing that the journal does not show yet. */
export interface Live {
  run: number;
  round: number;
  /** The end of the round's prose, which begins `from` characters in, not counting white space. */
  prose: { from: number; text: string };
  /** The end of the model's reasoning. */
  reasoning?: string;
  /** The call that is being written. */
  arriving?: { call: string; tool: string; target: string; characters: number };
  /** What a running tool or the runtime last said, such as why it is waiting. */
  status?: string;
}
