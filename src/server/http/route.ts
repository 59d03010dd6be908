import type * as v from "valibot";
import { type Access, checkAccess } from "../../core/access.ts";
import type { BuiltInRole } from "../../core/roles.ts";
import { findSession, isSessionId } from "../../core/session/hold.ts";
import type { SessionInfo } from "../../core/store.ts";
import { isChild, rootOf } from "../../core/task-ids.ts";
import type { Principal } from "../../core/tool.ts";
import type { Answers } from "../api.ts";
import type { Gateways } from "../gateways.ts";
import type { Caller } from "../identity/caller.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import type { RunQueue } from "../runs/queue.ts";
import type { Tenant } from "../tenants/tenant.ts";

/** A request that has a known caller, a role that the route admits, and well-formed input. */
export interface Call<Body = undefined, Query = undefined> extends ServerNode {
  queue: RunQueue;
  gateways: Gateways;
  caller: Caller;
  principal: Principal;
  tenant: Tenant;
  params: Record<string, string | undefined>;
  body: Body;
  query: Query;
  header(name: string): string | undefined;
  /** Aborts when the caller hangs up, or the server stops. */
  signal: AbortSignal;
  /** Counts an open event stream against the caller's and the tenant's limits, until the returned function is called. */
  openStream(): () => void;
}

type Returned = keyof Answers | `${string}/${string}`;

export interface Route<Body = unknown, Query = unknown, Returns extends Returned = Returned> {
  /** Its `operationId`. */
  name: string;
  method: "GET" | "POST" | "DELETE";
  /** Under `/v1`, with parameters as `{name}`. */
  path: string;
  summary: string;
  /** Who may call it besides an admin. By default, every role. */
  roles?: BuiltInRole[];
  /** A customer with a token may not call it. This says what they would be doing. */
  staffOnly?: string;
  headers?: Record<string, string>;
  query?: v.GenericSchema<unknown, Query>;
  body?: v.GenericSchema<unknown, Body>;
  /** How many values its body may hold, if not the usual number. */
  mostValues?: number;
  /** One of `Answers`, or a media type if the route makes its own response. */
  returns: Returns;
  /** It reads whole journals, so it waits its turn among the tenant's other reports. */
  isReport?: true;
  /** Approvers and admins must get through to it, however many requests the tenant's other users make. */
  isUrgent?: true;
  status?: 200 | 201 | 202;
  handle(call: Call<Body, Query>): Promise<Returns extends keyof Answers ? Answers[Returns] : Response>;
}

export function route<Returns extends Returned, Body = undefined, Query = undefined>(
  definition: Route<Body, Query, Returns>,
): Route {
  return definition as Route;
}

/** The one way in which routes reach a session. One that the caller may not read is like one that does not exist. */
export async function sessionOf(
  call: Call<unknown, unknown>,
  id?: string,
  need: Access = "read",
): Promise<SessionInfo> {
  const info = await anySessionOf(call, id);
  checkAccess(call.principal, need, info);
  const root = rootOf(info.session);
  if (need !== "read" && root !== info.session)
    throw new Refusal("bad-request", `Session ${info.session} is a sub-agent's. Use session ${root}, which covers it.`);
  return info;
}

/** Whoever's it is, within the caller's tenant. A sub-agent's is owned and shared as the session at its tree's top is. */
export async function anySessionOf(
  { store, caller, params }: Call<unknown, unknown>,
  id = params.session ?? "",
): Promise<SessionInfo> {
  if (!isSessionId(id)) throw new Refusal("not-found", "There is no such session.");
  const info = await findSession(store, { tenant: caller.tenant, session: id });
  if (!isChild(id)) return info;
  const { owner, sharing } = await findSession(store, { tenant: caller.tenant, session: rootOf(id) });
  return { ...info, owner, sharing };
}
