import type { ElicitationAnswer } from "../core/elicitation.ts";
import type { ApprovalDecision } from "../core/policy.ts";
import type { ReviewOptions } from "../core/session/review.ts";
import type { RollbackOptions } from "../core/session/rollback.ts";
import type { Share } from "../core/store.ts";
import type { Answers, RunRequest } from "../server/api.ts";
import type { CatalogueQuery } from "../server/catalogue/reports.ts";
import type { Role } from "../server/control/keys.ts";
import type { Choices } from "../server/control/queue-entry.ts";
import type { Grouping } from "../usage/report.ts";
import { type ChatProxyOptions, forwardChat } from "./chat.ts";
import { type ClientOptions, Connection } from "./connection.ts";
import { type FollowOptions, followEvents } from "./events.ts";

export type { FormField } from "../core/elicitation.ts";
export type {
  Answers,
  RunAccepted,
  RunRequest,
  Session,
  SessionState,
  StreamEvent,
  WaitingApproval,
} from "../server/api.ts";
export type { Role } from "../server/control/keys.ts";
export type { Choices } from "../server/control/queue-entry.ts";
export type { SignInProvider, SignInWays } from "../server/http/sign-in.ts";
export type { RefusalCode } from "../server/refusal.ts";
export type { Grouping } from "../usage/report.ts";
export { ApiError, type ClientOptions } from "./connection.ts";
export type { FollowOptions } from "./events.ts";

export interface Period {
  /** A day or a time in UTC, or an age such as `7d`. */
  since?: string;
  until?: string;
  session?: string;
  user?: string;
}

export interface SessionQuery extends Pick<Period, "since" | "until"> {
  /** Words that must all be in its prompts, steers, answers, title, id or owner. */
  text?: string;
  /** Who started it. */
  user?: string;
  status?: Answers["SessionState"]["status"];
  workspace?: string;
  limit?: number;
  after?: string;
}

export type Client = ReturnType<typeof createClient>;

/** A client of `legato serve`, for Node and browsers. A refusal rejects with an `ApiError`. */
export function createClient(options: ClientOptions) {
  const connection = new Connection(options);
  const send = async <Name extends keyof Answers>(_answer: Name, ...request: Parameters<Connection["send"]>) =>
    (await connection.send(...request)).json() as Promise<Answers[Name]>;
  const of = (session: string, call?: string) =>
    `/sessions/${encodeURIComponent(session)}${call === undefined ? "" : `/calls/${encodeURIComponent(call)}`}`;

  return {
    me: () => send("Me", "GET", "/me"),

    /** With the same `idempotencyKey`, asking again gives the same run. */
    start: (request: RunRequest, { idempotencyKey }: { idempotencyKey?: string } = {}) =>
      send("RunAccepted", "POST", "/runs", { body: request, headers: { "idempotency-key": idempotencyKey } }),
    /** Takes a session's id, or what `start` gave. It reconnects by itself, and ends when the session has no run going or parked. */
    events: (from: string | { session: string; after?: string }, following: FollowOptions = {}) => {
      const { session, after } = typeof from === "string" ? { session: from, after: undefined } : from;
      return followEvents(connection, `${of(session)}/events`, after, following);
    },
    steer: (session: string, text: string) => send("Ok", "POST", `${of(session)}/steer`, { body: { text } }),
    discardUndelivered: (session: string, id: string) =>
      send("Ok", "DELETE", `${of(session)}/undelivered/${encodeURIComponent(id)}`),
    cancel: (session: string) => send("Ok", "POST", `${of(session)}/cancel`),
    resume: (session: string, choices: Choices & Pick<RunRequest, "secrets" | "context"> = {}) =>
      send("RunAccepted", "POST", `${of(session)}/resume`, { body: choices }),

    /** One page. A search can give a short or empty one, so go on with `after` until `next` is null. */
    sessions: (query: SessionQuery = {}) => send("Sessions", "GET", "/sessions", { query }),
    session: (session: string) => send("SessionState", "GET", of(session)),
    messages: (session: string, query: { limit?: number; before?: number; outputs?: boolean } = {}) =>
      send("Transcript", "GET", `${of(session)}/messages`, { query }),
    /** Passes any request of `useChat` or an AG-UI client on, and gives the response to send back. */
    chat: (request: Request, options: ChatProxyOptions = {}) => forwardChat(connection, request, options),
    share: (session: string, user: string, access: Share["access"] = "read") =>
      send("Shares", "POST", `${of(session)}/shares`, { body: { user, access } }),
    unshare: (session: string, user: string) => send("Shares", "DELETE", `${of(session)}/shares`, { query: { user } }),
    rollback: (session: string, body: RollbackOptions & Pick<RunRequest, "secrets" | "context"> = {}) =>
      send("RollbackResult", "POST", `${of(session)}/rollback`, { body }),
    review: (session: string, body: ReviewOptions = {}) =>
      send("ReviewResult", "POST", `${of(session)}/review`, { body }),
    resolve: (session: string, call: string, body: { applied: boolean; note?: string }) =>
      send("Ok", "POST", `${of(session, call)}/resolve`, { body }),

    approvals: () => send("Approvals", "GET", "/approvals"),
    decide: (session: string, call: string, body: Omit<ApprovalDecision, "by" | "roles" | "withdrawn">) =>
      send("Decided", "POST", `${of(session, call)}/decision`, { body }),
    withdraw: (session: string, call: string, body: Pick<ApprovalDecision, "question" | "note"> = {}) =>
      send("Decided", "POST", `${of(session, call)}/withdraw`, { body }),
    question: (session: string, call: string, id: string) =>
      send("Question", "GET", `${of(session, call)}/questions/${encodeURIComponent(id)}`),
    elicitations: () => send("Elicitations", "GET", "/elicitations"),
    answerElicitation: (session: string, call: string, number: number, body: ElicitationAnswer) =>
      send("Ok", "POST", `${of(session, call)}/elicitations/${number}`, { body }),
    jobs: (query: { session?: string } = {}) => send("Jobs", "GET", "/jobs", { query }),
    cancelJob: (session: string, call: string) => send("Job", "POST", `${of(session, call)}/cancel`),
    grants: () => send("Grants", "GET", "/grants"),
    revokeGrant: (id: string) => send("Ok", "DELETE", `/grants/${encodeURIComponent(id)}`),

    trace: (session: string) => send("Trace", "GET", `${of(session)}/trace`),
    call: (session: string, call: string) => send("Call", "GET", of(session, call)),
    artifact: async (session: string, call: string) =>
      (await connection.send("GET", `${of(session, call)}/artifact`)).text(),
    blame: (workspace: string, path: string, line?: number) =>
      send("Blame", "GET", `/workspaces/${encodeURIComponent(workspace)}/blame`, { query: { path, line } }),
    usage: (query: Period & { by?: Grouping[]; workspace?: string } = {}) => send("Usage", "GET", "/usage", { query }),
    quota: () => send("Quota", "GET", "/quota"),

    verifyAudit: (body: { session?: string; against?: string } = {}) =>
      send("Verification", "POST", "/audit/verify", { body }),
    /** The response, whose body streams. */
    exportAudit: (query: Period & { format?: "jsonl" | "csv"; heads?: boolean } = {}) =>
      connection.send("GET", "/audit/export", { query }),

    connections: () => send("Connections", "GET", "/connections"),
    beginConnection: (server: string) => send("ConnectionBegun", "POST", `/connections/${encodeURIComponent(server)}`),
    /** `query` is what the browser came back with. Only the user who began can finish. */
    finishConnection: (server: string, query: string) =>
      send("Connection", "POST", `/connections/${encodeURIComponent(server)}/finish`, { body: { query } }),
    /** The caller's own. An admin may name another user. */
    endConnection: (server: string, user?: string) =>
      send("Ok", "DELETE", `/connections/${encodeURIComponent(server)}`, { query: { user } }),

    keys: () => send("Keys", "GET", "/keys"),
    createKey: (body: { user: string; roles: Role[]; service?: boolean }) => send("NewKey", "POST", "/keys", { body }),
    revokeKey: (id: string) => send("Key", "DELETE", `/keys/${encodeURIComponent(id)}`),
    tools: () => send("Tools", "GET", "/tools"),
    catalogue: (query: CatalogueQuery = {}) => send("Catalogue", "GET", "/catalogue", { query }),
    toolVersions: (name: string) => send("ToolHistory", "GET", "/catalogue/tool", { query: { name } }),
    /** Takes the ids of the versions that were reviewed. If one is no longer current, it approves none. */
    approveTools: (versions: string[], { reinstate }: { reinstate?: boolean } = {}) =>
      send("ToolsDecided", "POST", "/catalogue/approve", { body: { versions, reinstate } }),
    /** Without the id of a version, it withdraws all that the tool has. */
    withdrawTool: (tool: string, version?: string) =>
      send("ToolsDecided", "POST", "/catalogue/withdraw", { body: { tool, version } }),
    stops: () => send("Stops", "GET", "/stops"),
    stop: (body: ({ tool: string } | { tenant: true }) & { reason?: string }) =>
      send("Stops", "POST", "/stops", { body }),
    /** Takes a stop as `stops` gave it. With a tool's name, or nothing for the tenant, it lifts only the caller's own. */
    liftStop: (stop?: string | { id: string; tool?: string }) => {
      const query = typeof stop === "object" ? { tool: stop.tool, id: stop.id } : { tool: stop };
      return send("Stops", "DELETE", "/stops", { query });
    },
  };
}
