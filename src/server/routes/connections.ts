import type { Handler } from "hono";
import * as v from "valibot";
import { hasRole } from "../../core/access.ts";
import type { ConnectionInfo, PersonalSource } from "../connections/accounts.ts";
import { type Call, route } from "../http/route.ts";
import { authorOf, lacksRole } from "../identity/caller.ts";
import { Refusal } from "../refusal.ts";
import { text, userName } from "./fields.ts";

type AnyCall = Call<unknown, unknown>;

// Each route acts on the caller's own account, so a link that is passed on connects nobody: whoever follows it comes
// back as themselves, with a state that is not theirs.
export const connectionRoutes = [
  route({
    name: "listConnections",
    method: "GET",
    path: "/connections",
    summary: "List the MCP servers that take each user's own account, and whether the caller has connected theirs",
    returns: "Connections",
    handle: async (call) => ({
      connections: await Promise.all(call.tenant.accounts.sources.map((source) => infoOf(call, source))),
    }),
  }),
  route({
    name: "beginConnection",
    method: "POST",
    path: "/connections/{server}",
    summary: "Begin to connect the caller's account. Send their browser to the URL that it gives",
    roles: ["member"],
    returns: "ConnectionBegun",
    async handle(call) {
      const [source, { accounts }] = [sourceOf(call), call.tenant];
      const account = accounts.of(call.caller.user, source, authorOf(call.caller));
      const { url, expiresAt } = await account.beginSignIn(accounts.redirectUrlOf(source));
      return { url, expiresAt };
    },
  }),
  route({
    name: "finishConnection",
    method: "POST",
    path: "/connections/{server}/finish",
    summary: "Finish it, as the user who began, with the query that their browser came back with",
    roles: ["member"],
    body: v.strictObject({ query: text(16_384) }),
    returns: "Connection",
    async handle(call) {
      const [source, { caller, tenant, body }] = [sourceOf(call), call];
      await tenant.accounts.of(caller.user, source, authorOf(caller)).finishSignIn(new URLSearchParams(body.query));
      await tenant.personalTools.reset(caller.user, source);
      return infoOf(call, source);
    },
  }),
  route({
    name: "endConnection",
    method: "DELETE",
    path: "/connections/{server}",
    summary: "Revoke and delete the caller's tokens for a server. An admin may name another user",
    query: v.strictObject({ user: v.optional(userName) }),
    returns: "Ok",
    isUrgent: true,
    async handle(call) {
      const { caller, tenant, control, params } = call;
      const { user = caller.user } = call.query;
      if (user !== caller.user && !hasRole(caller, "admin")) throw lacksRole(caller, "admin");
      // By name alone, since the settings may no longer have the server.
      const server = params.server ?? "";
      if (!(await control.connections.serversOf(tenant.name, user)).includes(server))
        throw new Refusal("not-found", "There is no such connection.");
      const source = tenant.accounts.sources.find(({ provenance }) => provenance.name === server);
      if (source) await tenant.personalTools.reset(user, source);
      await tenant.accounts.end(user, server, authorOf(caller));
      return { ok: true };
    },
  }),
];

/** A browser comes back with no key, so this only hands its query to the console, which finishes as whoever is there. */
export const connectionCallback: Handler = (c) => {
  const query = new URLSearchParams({ server: c.req.param("server") ?? "", answer: new URL(c.req.url).search });
  c.header("cache-control", "no-store");
  return c.redirect(`../../#/connections?${query}`, 303);
};

function sourceOf({ tenant, params }: AnyCall): PersonalSource {
  const source = tenant.accounts.sources.find(({ provenance }) => provenance.name === params.server);
  if (source) return source;
  throw new Refusal("not-found", "No server of that name takes a user's own account. GET /v1/connections lists them.");
}

async function infoOf({ tenant, caller }: AnyCall, source: PersonalSource): Promise<ConnectionInfo> {
  const {
    signedInAt: connectedAt,
    scope,
    wantedScope,
  } = (await tenant.accounts.of(caller.user, source).status()) ?? {};
  return { server: source.provenance.name, host: new URL(source.remote.url).host, connectedAt, scope, wantedScope };
}
