import { hasRole } from "../core/access.ts";
import { sleep, systemClock } from "../core/clock.ts";
import { messageOf } from "../core/errors.ts";
import { checkSessionId } from "../core/session/hold.ts";
import type { SessionKey } from "../core/store.ts";
import { gatewayWords } from "../core/wording/gateway.ts";
import { HttpGateway } from "../gateway/http.ts";
import { DEFAULT_WAIT_MS, Gateway, LINGER_MS } from "../gateway/index.ts";
import { GENERATED } from "../gateway/sessions.ts";
import type { WiredRuntime } from "../runtime.ts";
import { openWorkspace } from "../workspace/index.ts";
import { refusalOf } from "./http/input.ts";
import { type Call, sessionOf } from "./http/route.ts";
import { type Caller, hasExpired, identityOf } from "./identity/caller.ts";
import { isRevoked } from "./identity/tokens.ts";
import type { ServerNode } from "./node.ts";
import { Refusal } from "./refusal.ts";
import { denying, stopsOf } from "./stops.ts";
import type { Tenant } from "./tenants/tenant.ts";

const IDLE_MS = 30 * 60_000;
const MOST_FOR_A_CALLER = 100;
const MOST_FOR_A_TENANT = 5000;

/** What the endpoint's URL may say. */
export interface McpQuery {
  workspace?: string;
  session?: string;
  /** In seconds. */
  wait?: number;
}

interface Open {
  caller: Caller;
  tenant: Tenant;
  http: HttpGateway;
  runtime: WiredRuntime;
  requests: number;
  usedAt: number;
  /** That of the tenant's catalogue, when its clients were last told of a change. */
  revision: number;
}

/** This node's MCP gateways: one for each caller and URL, for as long as it is in use. */
export class Gateways {
  private readonly current = new Map<string, Promise<Open>>();
  /** With those that a change of the tenant's settings has replaced. */
  private readonly all = new Map<Open, string>();

  constructor(private readonly node: ServerNode) {}

  async serve(call: Call<unknown, McpQuery>, request: Request): Promise<Response> {
    const open = await this.gatewayFor(call);
    const closeStream = call.openStream();
    open.requests++;
    // A stream that is left open keeps the gateway only while its caller goes on renewing their token.
    if ((call.caller.token?.expiresAt ?? 0) > (open.caller.token?.expiresAt ?? 0)) open.caller = call.caller;
    const end = () => {
      closeStream();
      open.requests--;
      open.usedAt = Date.now();
    };
    const response = await open.http.fetch(request, call.body).catch((error) => {
      end();
      throw error;
    });
    if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
      end();
      return response;
    }
    const { readable, writable } = new TransformStream();
    // A broken pipe means only that the client has gone.
    void response.body.pipeTo(writable, { signal: call.signal }).then(end, end);
    return new Response(readable, response);
  }

  /** The runtime that holds this session now, which can take an answer while the session's other calls run. */
  holderOf(key: SessionKey): WiredRuntime | undefined {
    return [...this.all.keys()].find(({ runtime }) => runtime.calls.holds(key.session, { principal: key }))?.runtime;
  }

  /** Closes those that are idle, replaced, or whose key has been revoked. A call may outlast the token that it came with. */
  async tidy(): Promise<void> {
    for (const [open, name] of this.all) {
      const isCurrent = (await this.current.get(name)?.catch(() => undefined)) === open;
      const isIdle = (open.requests === 0 || hasExpired(open.caller)) && Date.now() - open.usedAt > IDLE_MS;
      if (!(await isRevoked(this.node, open.caller)) && (open.http.gateway.isBusy || (isCurrent && !isIdle))) continue;
      if (isCurrent) this.current.delete(name);
      this.all.delete(open);
      await open.http.close();
    }
  }

  /** Tells connected clients that their tools have changed, when any node or command has changed the catalogue. */
  async followCatalogues(): Promise<void> {
    const revisions = new Map<string, number>();
    for (const open of [...this.all.keys()].filter(({ requests }) => requests > 0)) {
      const { name } = open.tenant;
      const revision = revisions.get(name) ?? (await this.node.control.catalogue.revision(name));
      revisions.set(name, revision);
      // Not awaited, since a source that hangs must not hold up the other tenants.
      if (revision !== open.revision) open.http.gateway.tools.refresh();
      open.revision = revision;
    }
  }

  /** Gives the calls that are running `graceMs` to end. */
  async close(graceMs: number): Promise<void> {
    const isRunning = () => [...this.all.keys()].some(({ runtime }) => runtime.calls.holdsAny);
    for (const giveUpAt = Date.now() + graceMs; isRunning() && Date.now() < giveUpAt; ) await sleep(systemClock, 50);
    await Promise.allSettled([...this.all.keys()].map(({ http }) => http.close()));
  }

  private async gatewayFor(call: Call<unknown, McpQuery>): Promise<Open> {
    const { caller, query, tenant } = call;
    const name = JSON.stringify([identityOf(caller), query.workspace, query.session, query.wait]);
    // Checked on every request, since a session can stop being shared.
    if (query.session !== undefined) await checkMayUse(call, query.session);
    const known = this.current.get(name);
    if (known && (await known).tenant === tenant) return known;
    if (this.current.get(name) !== known) return this.gatewayFor(call);
    const opening = this.open(call, name);
    this.current.set(name, opening);
    opening.catch(() => this.current.delete(name));
    return opening;
  }

  private async open({ caller, tenant, principal, query }: Call<unknown, McpQuery>, name: string): Promise<Open> {
    const { node } = this;
    const { store, control, directory, log } = node;
    const ofTenant = [...this.all.keys()].filter((open) => open.caller.tenant === caller.tenant);
    if (ofTenant.length >= MOST_FOR_A_TENANT)
      throw new Refusal(
        "rate-limited",
        `A tenant may use up to ${MOST_FOR_A_TENANT} MCP addresses in half an hour.`,
        60,
      );
    if (ofTenant.filter((open) => identityOf(open.caller) === identityOf(caller)).length >= MOST_FOR_A_CALLER)
      throw new Refusal(
        "rate-limited",
        `One caller may use up to ${MOST_FOR_A_CALLER} MCP addresses in half an hour.`,
        60,
      );
    const root = await tenant.workspaces.open(query.workspace, principal);
    await directory.learnSecrets();
    const revision = await control.catalogue.revision(tenant.name);
    const stopOn = stopsOf(control, tenant.name, { givesReason: !principal.via });
    // A request may have waited for approval since its key and its tenant's settings were read.
    const authorize = denying(async (tool) => {
      if (await isRevoked(node, caller)) return gatewayWords.keyRevoked;
      return (await directory.get(tenant.name)) === tenant ? stopOn(tool) : gatewayWords.settingsChanged;
    });
    const runtime = tenant.runtime(
      root,
      undefined,
      { store, policy: { authorize }, users: [caller.user] },
      { oversight: { stopOn }, lingerMs: LINGER_MS, checksAccess: true },
    );
    const gateway = new Gateway({
      ...{ runtime, store, principal, session: query.session, period: "day" },
      workspace: root === undefined ? undefined : openWorkspace(root).id,
      waitMs: query.wait === undefined ? DEFAULT_WAIT_MS : query.wait * 1000,
      mayApprove: hasRole(caller, "approver", "admin"),
      isStopped: async (tool) => (await stopOn(tool)) !== undefined,
      warn: (message) => log("warn", message, { tenant: tenant.name }),
      explain(error) {
        if (!(error instanceof DOMException)) log("error", "An MCP request failed.", { cause: messageOf(error) });
        return refusalOf(error).message;
      },
    });
    const open = { caller, tenant, runtime, http: new HttpGateway(gateway), requests: 0, usedAt: Date.now(), revision };
    this.all.set(open, name);
    return open;
  }
}

/** A session that does not exist yet is the caller's to start. */
async function checkMayUse(call: Call<unknown, unknown>, session: string): Promise<void> {
  const info = await call.store.findSession({ tenant: call.caller.tenant, session: checkSessionId(session) });
  if (info) await sessionOf(call, session, "write");
  else if (session.startsWith(GENERATED))
    throw new Refusal("bad-request", `Only Legato names new sessions ${GENERATED}…. Choose another id.`);
}
