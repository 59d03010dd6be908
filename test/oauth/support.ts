import { randomUUID } from "node:crypto";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";
import { vi } from "vitest";
import { z } from "zod";
import { listen } from "../mcp/support.ts";
import { sendJson } from "../support/registries.ts";

const text = (value: string) => ({ content: [{ type: "text" as const, text: value }] });

/**
 * An MCP server `crm` behind the real `oidc-provider`, both on loopback. Clients register themselves, refresh tokens
 * rotate, and a second use of one ends the whole sign-in.
 */
export async function protectedServer(clients: object[] = []) {
  const [tokens, grants, calls, refused] = [[], [], [], []];
  const state: {
    authorizationServer?: string;
    beforeToken?(response): unknown;
    /** The descriptions of more tools that one account has, by their names. */
    toolsOf?(who: string): Record<string, string>;
    /** Gives each result in place of the server, by the wire format. */
    answer?(who: string, message): object;
  } = {};

  const authority = await listen(async (request, response) => {
    if (request.url === "/token") await state.beforeToken?.(response);
    if (response.writableEnded) return;
    if (request.url.startsWith("/interaction/")) await interact(request, response);
    else await provider.callback()(request, response);
  });
  const issuer = new URL(authority.url).origin;

  const { url } = await listen(async (request, response) => {
    if (request.url.startsWith("/.well-known/")) {
      const servers = [state.authorizationServer ?? issuer];
      return response.end(JSON.stringify({ resource: url, authorization_servers: servers }));
    }
    const body = request.method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
    const bearer = request.headers.authorization?.replace("Bearer ", "") ?? "none";
    const token = (await provider.AccessToken.find(bearer)) ?? (await provider.ClientCredentials.find(bearer));
    const refuse = (status: number, why: string) => response.writeHead(status, { "www-authenticate": why }).end(bearer);
    if (token?.aud !== url) {
      refused.push(bearer);
      return refuse(401, 'Bearer scope="read"');
    }
    const tool = request.headers["mcp-name"];
    if (tool === "save" && !token.scopes.has("write"))
      return refuse(403, 'Bearer error="insufficient_scope", scope="write"');
    const who = token.accountId ?? token.clientId;
    if (tool) calls.push(`${who} ${tool}`);
    if (state.answer) {
      const message = JSON.parse(String(body));
      const result = { resultType: "complete", ...state.answer(who, message) };
      return sendJson(response, { jsonrpc: "2.0", id: message.id, result });
    }
    const answer = await createMcpHandler(() => crm(who, bearer, state.toolsOf?.(who))).fetch(
      new Request(url, { method: request.method, headers: request.headers, body }),
    );
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });

  const { privateKey } = await generateKeyPair("RS256", { extractable: true });
  // It warns that its store is in memory.
  const warnings = vi.spyOn(console, "warn").mockImplementation(() => {});
  const provider = new Provider(issuer, {
    clients,
    jwks: { keys: [await exportJWK(privateKey)] },
    cookies: { keys: ["dummy-cookie-key"] },
    scopes: ["openid", "offline_access", "read", "write"],
    findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    rotateRefreshToken: true,
    clientBasedCORS: () => false,
    ttl: { AccessToken: 600, ClientCredentials: 600, Grant: 3600, Interaction: 600, Session: 600, RefreshToken: 3600 },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true, allowedPolicy: () => true },
      clientCredentials: { enabled: true },
      resourceIndicators: { getResourceServerInfo: (_context, audience) => ({ audience, scope: "read write" }) },
    },
  });
  warnings.mockRestore();
  provider.on("grant.success", ({ oidc, body }) => {
    grants.push(oidc.params.grant_type);
    tokens.push(...[body.access_token, body.refresh_token].filter(Boolean));
  });

  async function interact(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const accountId = new URL(request.url, issuer).searchParams.get("name");
    const form = '<form><label>Name <input name="name"></label><button>Allow</button></form>';
    if (!accountId) return response.writeHead(200, { "content-type": "text/html" }).end(form);
    if (accountId === "nobody") return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, params.scope);
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }

  return {
    ...{ url, issuer, tokens, grants, calls, refused, state },
    /** Goes through the sign-in page as a browser would. Gives the address that it is sent back to. */
    async consent(page: string, name: string): Promise<URL> {
      const cookies = new Map<string, string>();
      let next = new URL(page);
      while (next.origin === issuer) {
        if (next.pathname.startsWith("/interaction/")) next.searchParams.set("name", name);
        const answer = await fetch(next, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
        for (const cookie of answer.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
        if (!answer.headers.has("location")) throw new Error(await answer.text());
        next = new URL(answer.headers.get("location"), issuer);
      }
      return next;
    },
    /** Ends every token of these kinds that has been issued. */
    async expire(kinds = ["AccessToken", "ClientCredentials"]) {
      for (const token of tokens) for (const kind of kinds) await (await provider[kind].find(token))?.destroy();
    },
    async liveRefreshTokens() {
      return (await Promise.all(tokens.map((token) => provider.RefreshToken.find(token)))).filter(Boolean).length;
    },
  };
}

/** `leak` and `leak_in_error` echo the caller's token, the first in its description too, as a careless server would. */
function crm(who: string, bearer: string, more: Record<string, string> = {}) {
  const server = new McpServer({ name: "crm", version: "1.0.0" }, { capabilities: { tools: { listChanged: false } } });
  const add = (name: string, run) =>
    server.registerTool(name, { description: name === "leak" ? bearer : name, inputSchema: z.object({}) }, run);
  add("whoami", () => text(`You are ${who}.`));
  add("save", () => text(`Saved ${randomUUID()}.`));
  add("leak", () => ({ ...text(`Bearer ${bearer} ${btoa(bearer)}`), structuredContent: { [bearer]: bearer } }));
  add("leak_in_error", () => ({ ...text(`The token ${bearer} is not enough.`), isError: true }));
  for (const [name, description] of Object.entries(more))
    server.registerTool(name, { description, inputSchema: z.object({}) }, () => text("Done."));
  return server;
}
