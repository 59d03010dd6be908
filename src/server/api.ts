import type { Verification } from "../audit/report.ts";
import type { Blame } from "../blame/index.ts";
import type { Transcript } from "../chat/messages.ts";
import type { Access } from "../core/access.ts";
import type { WaitingElicitation } from "../core/elicitation.ts";
import type { RunError } from "../core/journal/conversation-records.ts";
import type { JournalEvent, RunResult } from "../core/journal/events.ts";
import type { Spend } from "../core/journal/spending.ts";
import type { JsonObject } from "../core/json.ts";
import type { Approval } from "../core/policy.ts";
import type { JobInfo } from "../core/session/job-info.ts";
import type { ReviewResult } from "../core/session/review.ts";
import type { RollbackResult } from "../core/session/rollback.ts";
import type { Share } from "../core/store.ts";
import type { Outcome } from "../core/tool.ts";
import type { Mode } from "../policy/modes.ts";
import type { GrantSummary } from "../runtime/options.ts";
import type { CallDetail, Trace, TraceCall } from "../trace/model.ts";
import type { SessionSummary } from "../trace/sessions.ts";
import type { UsageReport } from "../usage/report.ts";
import type { ToolsDecided } from "./catalogue/decisions.ts";
import type { CataloguePage, ToolHistory } from "./catalogue/reports.ts";
import type { ConnectionInfo } from "./connections/accounts.ts";
import type { KeyInfo, NewKey, Role } from "./control/keys.ts";
import type { Choices, Input, Live } from "./control/queue-entry.ts";
import type { Stop } from "./control/tenants.ts";
import type { Undelivered } from "./control/undelivered.ts";
import type { RefusalCode } from "./refusal.ts";
import type { LimitHit } from "./routes/run-limit.ts";
import type { ToolSummary } from "./routes/tools.ts";
import type { Quotas } from "./tenants/quotas.ts";

// What travels over HTTP. Times are milliseconds since 1970, and a workspace is given by its name, never its path.

export interface RunRequest extends Choices, Input {
  /** The session to continue, or to start under this id. By default a new one. */
  session?: string;
  /** Default `default`, if the tenant has workspaces. With `null` there are no file or shell tools. */
  workspace?: string | null;
  /** For this run's tools. They are masked, and never stored in the clear. */
  secrets?: Record<string, string>;
  /** For this run's tools and rules. Only a service key may send it. */
  context?: JsonObject;
}

/** What an application's proxy may choose for the runs of a chat. */
export type ChatRunOptions = Omit<RunRequest, "prompt" | "session" | "attachments" | "dryRun">;

export interface RunAccepted {
  session: string;
  run: number;
  /** Follow the session's events from this id to get all of this run's. */
  after: string;
}

export interface Session
  extends Pick<SessionSummary, "session" | "title" | "workspace" | "prompt" | "origin" | "agent" | "observed"> {
  /**
   * `running` includes waiting for a worker. `unfinished` is a run that no server is carrying on. A session is not `done`
   * while a call waits for approval, even if its last run is.
   */
  status: SessionSummary["status"] | "running";
  /** Who started it. */
  owner: string | null;
  /** What the caller may do with it. `own` adds sharing to `write`. */
  access: Access;
  /** Who started its last run. */
  user: string | null;
  createdAt: number;
  updatedAt: number;
}

export interface SessionState extends Session, Pick<SessionSummary, "rollback"> {
  shares: Share[];
  /** What its next run gets, unless another is given. */
  mode: Mode;
  /** Of its last run, once that has ended. */
  result?: RunResult;
  limitHit?: LimitHit;
  /** Its last run had a `context` that is no longer kept, so only a service key can resume it. */
  needsContext?: boolean;
  /** Why the server could not start or resume the last run that was asked for. */
  error?: RunError;
  /** The latest prompts and steers that were accepted and never reached the model, oldest first. */
  undelivered: (Undelivered & { run: number })[];
}

export interface WaitingApproval extends Approval {
  /** Whom the call acts for. */
  user: string | null;
  workspace: string | null;
  /** What the caller may do with its session. An approver may have no access. */
  access: Access | null;
  /** Whether the caller's yes would count. */
  mayApprove: boolean;
  mayDeny: boolean;
}

/** What became of one question. */
export interface Question {
  /** `closed`: it ended with no answer that settled it, as when its run was cancelled or a grant covered its call. */
  status: Approval["status"] | "closed";
  /** `queued`: the run has yet to record it. */
  answers: { by: string; decision: "allow" | "deny"; withdrawn?: boolean; queued?: true }[];
  /** The call has since asked another. */
  isReplaced: boolean;
  /** Of the call, once it has ended. */
  outcome?: Outcome;
}

export interface Me {
  tenant: string;
  user: string;
  roles: Role[];
  /** The id of the key. `null` for a token. */
  key: string | null;
  model: string | null;
  /** Names and patterns. */
  models: string[];
  mode: Mode;
  modes: Mode[];
  /** Whether the tenant's runs can have file and shell tools. */
  hasWorkspaces: boolean;
  /** Those whose files the caller may read. */
  workspaces: string[];
}

/** An end user who is not an approver, an auditor or an admin is shown their own use in place of the tenant's. */
export interface Quota extends Quotas, InUse {
  /** Today, in UTC. */
  day: string;
  /** The caller's own. `null` where only the tenant's limit holds. */
  user: InUse & { concurrentRuns: number | null; requestsPerMinute: number | null };
}

export interface InUse {
  activeRuns: number;
  spent: Spend;
  /** Held by requests that are under way. */
  reserved: Spend;
  /** The day's budget. */
  budget: { tokens: number | null; cost: number | null };
}

/** Every JSON answer, by the name that `/openapi.json` gives it. */
export interface Answers {
  Failure: { error: { code: RefusalCode; message: string } };
  Ok: { ok: true };
  Me: Me;
  RunAccepted: RunAccepted;
  /** `excerpt`: where the text was found. `searchedTo`: the page is short, since the search stopped at this time. */
  Sessions: { sessions: (Session & { excerpt?: string })[]; next: string | null; searchedTo?: number };
  SessionState: SessionState;
  Shares: { shares: Share[] };
  StreamEvent: StreamEvent;
  RollbackResult: RollbackResult;
  ReviewResult: ReviewResult;
  Jobs: { jobs: JobInfo[] };
  Job: JobInfo;
  /** `unreadable`: sessions that wait, and are too damaged to say what for. */
  Approvals: { approvals: WaitingApproval[]; unreadable: { session: string; message: string }[] };
  /** `queued`: the run was still streaming, and will record the answer when it pauses. */
  Decided: { queued: boolean; approval: Approval };
  Question: Question;
  Elicitations: { elicitations: WaitingElicitation[] };
  Grants: { grants: GrantSummary[] };
  Transcript: Transcript;
  Trace: Trace;
  Call: TraceCall & CallDetail;
  /** `authorHidden`: the change was made in a session that the caller may not read. */
  Blame: Blame & { authorHidden?: true };
  Usage: UsageReport;
  Quota: Quota;
  Verification: Verification;
  Connections: { connections: ConnectionInfo[] };
  Connection: ConnectionInfo;
  /** `url`: the page to send the user's browser to. */
  ConnectionBegun: { url: string; expiresAt: number };
  Keys: { keys: KeyInfo[] };
  Key: KeyInfo;
  NewKey: NewKey;
  Stops: { stops: Stop[] };
  /** `problems`: why some tools may be missing from the list. */
  Tools: { tools: ToolSummary[]; problems: string[] };
  /** `problems`: why some sources could not be asked for their tools just now. */
  Catalogue: CataloguePage & { problems: string[] };
  ToolHistory: ToolHistory;
  ToolsDecided: ToolsDecided;
}

/** A journal's events have an id, and are sent exactly once across reconnections. The server's own three have none. */
export type StreamEvent =
  | JournalEvent
  /** How things stand at this moment. Each replaces the last. */
  | ({ type: "live" } & Omit<Live, "prose">)
  /** A steer of this run did not reach the model. The session keeps its text, under the id `message`. */
  | ({ type: "undelivered"; message: string } & Pick<Undelivered, "kind" | "by" | "error">)
  /** The run could not start, or the stream cannot go on. It is the last event. */
  | { type: "error"; error: RunError };
