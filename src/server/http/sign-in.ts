import { type Handler, Hono } from "hono";
import * as v from "valibot";
import { messageOf } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json.ts";
import type { TenantSignIn } from "../identity/sign-ins.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { text } from "../routes/fields.ts";
import { bodyOf, checked } from "./input.ts";

const MOST_EXCHANGES_AT_ONCE = 50;
const UNCACHED = { "cache-control": "no-store" };

export interface SignInWays {
  hasSso: boolean;
  /** The tenant to sign in to, if only one has single sign-on. */
  tenant: string | null;
}

export interface SignInProvider {
  clientId: string;
  scope: string;
  params: Record<string, string>;
  /** The API takes this client's ID tokens, and so the console sends that in place of the access token. */
  sendsIdToken: boolean;
  /** The issuer's discovery document. */
  metadata: JsonObject;
}

/** What oauth4webapi sends. Anything else is dropped, and the client is always the tenant's own. */
const grant = v.variant("grant_type", [
  v.object({
    grant_type: v.literal("authorization_code"),
    code: text(8192),
    code_verifier: text(128),
    redirect_uri: text(2048),
  }),
  v.object({ grant_type: v.literal("refresh_token"), refresh_token: text(8192) }),
]);

const issuerForConsole = ({ oidc }: TenantSignIn) => oidc.find(({ console }) => console);

/** What the console needs before anyone has signed in. These routes take no key. */
export function signInRoutes({ signIns, log }: ServerNode): Hono {
  const exchanges = new Map<string, number>();

  async function consoleOf(tenant: string) {
    const settings = issuerForConsole(await signIns.of(tenant));
    if (!settings?.console) throw new Refusal("not-found", "No tenant of that name has single sign-on.");
    return { settings, client: settings.console, issuer: signIns.issuerOf(settings) };
  }

  async function providerOf(tenant: string): Promise<SignInProvider> {
    const { settings, client, issuer } = await consoleOf(tenant);
    const metadata = await issuer.metadata();
    try {
      issuer.endpointAt(metadata.authorization_endpoint);
    } catch (error) {
      log("error", "An OIDC issuer cannot be used.", { issuer: settings.issuer, cause: messageOf(error) });
      throw new Refusal("not-configured", "The identity provider has no sign-in page. The server's log says more.");
    }
    return { ...client, sendsIdToken: settings.audience.includes(client.clientId), metadata };
  }

  /** The page may talk only to this server, so the server passes its token requests on. */
  async function exchange(tenant: string, request: Request) {
    const { client, issuer } = await consoleOf(tenant);
    const form = { ...checked(grant, await bodyOf(request), "body"), client_id: client.clientId };
    const add = (count: number) => exchanges.set(tenant, (exchanges.get(tenant) ?? 0) + count);
    if ((exchanges.get(tenant) ?? 0) >= MOST_EXCHANGES_AT_ONCE)
      throw new Refusal("rate-limited", "Too many people are signing in at once. Try again shortly.", 1);
    add(1);
    const { status, json } = await issuer.requestToken(new URLSearchParams(form)).finally(() => add(-1));
    return Response.json(json, { status: status === 200 ? 200 : status >= 500 ? 502 : 400, headers: UNCACHED });
  }

  return new Hono()
    .get("/", async (c) => {
      const [first, second] = await signIns.where((tenant) => issuerForConsole(tenant) !== undefined);
      // Strangers are not told who a server's tenants are, so among several the visitor must name theirs.
      const ways: SignInWays = { hasSso: first !== undefined, tenant: (!second && first?.tenant) || null };
      return c.json(ways, 200, UNCACHED);
    })
    .get("/:tenant", async (c) => Response.json(await providerOf(c.req.param("tenant")), { headers: UNCACHED }))
    .post("/:tenant/token", (c) => exchange(c.req.param("tenant"), c.req.raw));
}

/** Tells an MCP client where its user signs in (RFC 9728), if a tenant's audience is this server's own `/mcp`. */
export function mcpResourceMetadata({ signIns }: ServerNode): Handler {
  return async (c) => {
    // Not by its scheme, since a proxy in front may end TLS.
    const isThis = (audience: string) => audience.replace(/^https?:\/\//, "") === `${c.req.header("host")}/mcp`;
    const tenants = await signIns.where(({ oidc }) => oidc.some(({ audience }) => audience.some(isThis)));
    const issuers = tenants.flatMap(({ oidc }) => oidc.filter(({ audience }) => audience.some(isThis)));
    if (!issuers[0]) return c.notFound();
    const servers = [...new Set(issuers.map(({ issuer }) => issuer))];
    return c.json({ resource: issuers[0].audience.find(isThis), authorization_servers: servers }, 200, UNCACHED);
  };
}
