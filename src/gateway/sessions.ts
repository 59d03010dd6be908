import { randomBytes } from "node:crypto";
import { digest } from "../core/digest.ts";
import { sessionsWaiting } from "../core/executor/ledger.ts";
import type { Call } from "../core/journal/call.ts";
import type { CallLog } from "../core/journal/call-log.ts";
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
  private ofProcess = randomBytes(4).toString("hex");
  private owed?: { by: string; calls: Promise<(Request & { session: string })[]> };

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

  /** Where a new call goes. */
  get current(): string {
    const { session, period } = this.grouping;
    const today = new Date().toISOString().slice(0, 10).replaceAll("-", "");
    return session ?? this.prefix + (period === "day" ? today : this.ofProcess);
  }

  /** Another session of this client that has the request's key, or that owed its result when the current one began. */
  async earlierFor(request: Request): Promise<string | undefined> {
    const { key } = request;
    if (this.grouping.session) return undefined;
    // Another process of the client may have used the key a moment ago.
    if (key !== undefined) return (await this.search(({ byKey }) => [byKey.get(key) ?? []].flat()))[0]?.session;
    if (this.owed?.by !== this.current) {
      const calls = this.search((log) => owedCalls(log, Date.now()).filter((call) => call.key?.startsWith(MADE_UP)));
      this.owed = { by: this.current, calls };
      calls.catch(() => {
        this.owed = undefined;
      });
    }
    return (await this.owed.calls).find((call) => asksTheSame(call, request))?.session;
  }

  /** The request is owed nothing more. A key of the client's own goes on naming its call. */
  async settle(request: Request): Promise<void> {
    const owed = (request.key === undefined && (await this.owed?.calls)) || [];
    const index = owed.findIndex((call) => asksTheSame(call, request));
    if (index >= 0) owed.splice(index, 1);
  }

  /**
   * Sends new calls to an earlier session, whose process died in a call. Only that session knows that the outcome is
   * unknown, and so not to make the call again unasked.
   */
  continueIn(session: string): void {
    this.ofProcess = session.slice(this.prefix.length);
  }

  private async search(pick: (log: CallLog) => Call[]) {
    const { store, principal, workspace } = this.grouping;
    const { tenant = DEFAULT_TENANT, user } = principal;
    const isEarlier = (session: string) => session.startsWith(this.prefix) && session !== this.current;
    const latest = await store.listSessions({ tenant, workspace, user, limit: LOOKED_THROUGH.ofTheUser });
    const recent = latest
      .map(({ session }) => session)
      .filter(isEarlier)
      .slice(0, LOOKED_THROUGH.ofTheClient);
    const found: (Request & { session: string })[] = [];
    for (const session of new Set([...recent, ...(await sessionsWaiting(store, tenant)).filter(isEarlier)])) {
      if (!(await store.findSession({ tenant, session }))) continue;
      await readState(store, { tenant, session }, ({ calls }) => {
        for (const { tool, args } of pick(calls)) found.push({ session, tool, args });
      }).catch((error) => {
        if (!isDamageOrErasure(error)) throw error;
      });
    }
    return found;
  }
}
