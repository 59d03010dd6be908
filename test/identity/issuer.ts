import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import Provider from "oidc-provider";
import { onTestFinished, vi } from "vitest";

export const AUDIENCE = "https://legato.test/acme";

interface Setup {
  /** Claims beside `sub`, by account. */
  accounts?: Record<string, object>;
  /** Of the client `console`. */
  redirectUri?: string;
  tokenSeconds?: number;
  refreshes?: boolean;
}

async function newKey() {
  const { privateKey } = await generateKeyPair("ES256", { extractable: true });
  return { privateKey, jwk: { ...(await exportJWK(privateKey)), kid: randomUUID(), alg: "ES256" } };
}

/** The real `oidc-provider` on loopback, with a sign-in page that asks only for a name. */
export async function startIssuer(setup: Setup = {}) {
  const { accounts = {}, redirectUri = "http://127.0.0.1/back", tokenSeconds = 600, refreshes = false } = setup;
  const requests: string[] = [];
  const grants: string[] = [];
  const state: { answer?(request: IncomingMessage, response: ServerResponse): unknown } = {};
  const server = createServer((request, response) => {
    requests.push(request.url.split("?")[0]);
    if (state.answer) state.answer(request, response);
    else if (request.url.startsWith("/interaction/")) void interact(request, response);
    else provider.callback()(request, response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  let key = await newKey();
  let provider = providerOf();

  function providerOf() {
    // It warns that its store is in memory.
    const warnings = vi.spyOn(console, "warn").mockImplementation(() => {});
    const made = new Provider(url, {
      jwks: { keys: [key.jwk] },
      cookies: { keys: ["dummy-cookie-key"] },
      clients: [
        {
          client_id: "console",
          redirect_uris: [redirectUri],
          token_endpoint_auth_method: "none",
          id_token_signed_response_alg: "ES256",
          grant_types: ["authorization_code", "refresh_token"],
        },
      ],
      findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
      extraTokenClaims: (_context, token) => accounts[token.accountId],
      issueRefreshToken: () => refreshes,
      ttl: {
        AccessToken: tokenSeconds,
        IdToken: tokenSeconds,
        Grant: 600,
        Interaction: 600,
        Session: 600,
        RefreshToken: 600,
      },
      features: {
        devInteractions: { enabled: false },
        resourceIndicators: {
          useGrantedResource: () => true,
          getResourceServerInfo: (_context, audience) => ({
            ...{ audience, scope: "api", accessTokenFormat: "jwt" },
            jwt: { sign: { alg: "ES256" } },
          }),
        },
      },
    });
    warnings.mockRestore();
    return made.on("grant.success", (context) => grants.push(context.oidc.params.grant_type));
  }

  async function interact(request: IncomingMessage, response: ServerResponse) {
    const { params, session, prompt } = await provider.interactionDetails(request, response);
    const query = new URL(request.url, url).searchParams;
    if (query.has("cancel"))
      return provider.interactionFinished(request, response, {
        error: "access_denied",
        error_description: "<b>No.</b>",
      });
    const accountId = prompt.name === "login" ? query.get("name") : session.accountId;
    if (!accountId) {
      const form = '<label>Name <input name="name"></label><button>Go on</button><button name="cancel">Cancel</button>';
      return response.writeHead(200, { "content-type": "text/html" }).end(`<form>${form}</form>`);
    }
    const grant = new provider.Grant({ accountId, clientId: "console" });
    grant.addOIDCScope("openid");
    if (params.resource) grant.addResourceScope(params.resource, "api");
    await provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }

  return {
    ...{ url, requests, grants, state },
    /** A tenant's `oidc`. */
    settings: (more: object = {}) => ({ issuer: url, audience: AUDIENCE, ...more }),
    publicJwk: () => ({ ...key.jwk, d: undefined }),
    /** Replaces its only key. */
    async rotate() {
      key = await newKey();
      provider = providerOf();
    },
    /** Goes through the authorization code flow as a browser would. Gives the access token. */
    async signIn(name: string, resource = AUDIENCE): Promise<string> {
      const verifier = randomUUID() + randomUUID();
      const client = { client_id: "console", redirect_uri: redirectUri, resource };
      const challenge = createHash("sha256").update(verifier).digest("base64url");
      const asked = {
        response_type: "code",
        scope: "openid api",
        code_challenge: challenge,
        code_challenge_method: "S256",
      };
      const cookies = new Map<string, string>();
      let next = new URL(`/auth?${new URLSearchParams({ ...client, ...asked })}`, url);
      while (next.origin === url) {
        if (next.pathname.startsWith("/interaction/")) next.searchParams.set("name", name);
        const { headers } = await fetch(next, {
          redirect: "manual",
          headers: { cookie: [...cookies.values()].join("; ") },
        });
        for (const cookie of headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
        next = new URL(headers.get("location"), url);
      }
      const code = next.searchParams.get("code");
      const body = new URLSearchParams({ ...client, grant_type: "authorization_code", code, code_verifier: verifier });
      return (await (await fetch(`${url}/token`, { method: "POST", body })).json()).access_token;
    },
    /** A token with the provider's key, for claims that it would not issue. */
    sign: (claims: object = {}, header: object = {}, privateKey: CryptoKey | Uint8Array = key.privateKey) =>
      new SignJWT({ iss: url, aud: AUDIENCE, sub: "ada", exp: Date.now() / 1000 + 600, ...claims })
        .setProtectedHeader({ alg: "ES256", kid: key.jwk.kid, ...header })
        .sign(privateKey),
  };
}
