import { randomBytes } from "node:crypto";
import { digest } from "../core/digest.ts";
import { sessionsWaiting } from "../core/executor/ledger.ts";
import type { Call } from "../core/journal/call.ts";
import { readState } from "../core/journal/checkpoint.ts";
import { DEFAULT_TENANT } from "../core/session/hold.ts";
import { asksTheSame, owedCalls } from "../core/session/outside-calls.ts";
import type { Store } from "../core/store.ts";
import type { Principal } from "../core/tool.ts";
import { isDamageOrErasure } from "../trace/reading.ts";

/** Marks the keys that the gateway makes up for calls that came without one. */
export const MADE_UP = "mcp:";
/** Starts the id of every session that the gateway names. */
export const GENERATED = "mcp-";
const LOOKED_THROUGH = { ofTheUser: 200, ofTheClient: 8 };

export type Request = Pick<Call, "tool" | "args" | "key">;

export interface Grouping {
  store: Store;
  principal: Principal;
  /** The workspace's id. */
  workspace?: string;
  /** Every call goes into this session. */
  session?: string;
  /** Otherwise, what a client's session lasts for. Every node of a cluster agrees on the day, which is UTC's. */
  period: "process" | "day";
}

/**
 * Chooses the session for each of one client's requests. A request that is the same as one which an earlier session
 * still owes a result goes there, so that a restart or midnight loses no approval and repeats no effect.
 */
export class ClientSessions {
  private readonly prefix: string;
  private day?: string;
  private ofProcess?: string;
  private earlier?: Promise<(Request & { session: string })[]>;

  constructor(
    private readonly grouping: Grouping,
    agent = "client",
  ) {
    const { principal, workspace } = grouping;
    const name =
      agent
        .toLowerCase()
        .match(/[a-z0-9]+/g)
        ?.join("-") ?? "client";
    this.prefix = `${GENERATED}${name.slice(0, 32)}-${digest(JSON.stringify([principal.user, workspace, agent])).slice(0, 8)}-`;
  }

  async sessionFor(request: Request): Promise<string> {
    if (this.grouping.session) return this.grouping.session;
    const today = this.grouping.period === "day" && new Date().toISOString().slice(0, 10).replaceAll("-", "");
    if (today && today !== this.day) [this.day, this.earlier] = [today, undefined];
    this.earlier ??= this.findEarlier().catch((error) => {
      this.earlier = undefined;
      throw error;
    });
    const owed = (await this.earlier).find((call) => isSame(call, request));
    // A process that begins by taking up a call carries that session on.
    this.ofProcess ??= owed?.session ?? this.prefix + randomBytes(4).toString("hex");
    return owed?.session ?? (today ? this.prefix + today : this.ofProcess);
  }

  /** The request has had its result. A key of the client's own goes on naming its call. */
  async settle(request: Request): Promise<void> {
    const earlier = (request.key === undefined && (await this.earlier)) || [];
    const index = earlier.findIndex((call) => isSame(call, request));
    if (index >= 0) earlier.splice(index, 1);
  }

  private async findEarlier() {
    const { store, principal, workspace } = this.grouping;
    const { tenant = DEFAULT_TENANT, user } = principal;
    const isOwn = (session: string) => session.startsWith(this.prefix);
    const latest = await store.listSessions({ tenant, workspace, user, limit: LOOKED_THROUGH.ofTheUser });
    const recent = latest
      .map(({ session }) => session)
      .filter(isOwn)
      .slice(0, LOOKED_THROUGH.ofTheClient);
    const found: (Request & { session: string })[] = [];
    for (const session of new Set([...recent, ...(await sessionsWaiting(store, tenant)).filter(isOwn)])) {
      if (!(await store.findSession({ tenant, session }))) continue;
      await readState(store, { tenant, session }, ({ calls }) => {
        for (const { tool, args, key } of owedCalls(calls, Date.now()))
          if (key?.startsWith(MADE_UP)) found.push({ session, tool, args });
        for (const { tool, key } of calls.byKey.values())
          if (!key?.startsWith(MADE_UP)) found.push({ session, tool, key, args: {} });
      }).catch((error) => {
        if (!isDamageOrErasure(error)) throw error;
      });
    }
    return found;
  }
}

function isSame(call: Request, request: Request): boolean {
  return call.key === request.key && (call.key !== undefined || asksTheSame(call, request));
}
