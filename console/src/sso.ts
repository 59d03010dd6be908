import type * as OAuth from "oauth4webapi";
import { type Answers, ApiError, type SignInProvider, type SignInWays } from "../../src/client/index.ts";
import { forget, recall, remember } from "./storage.ts";

// Single sign-on, by the authorization code flow with PKCE. Tokens stay in the tab that got them.

/** What a login has in place of a key, when the tab holds tokens. */
export const SSO = "sso";
const RENEW_AHEAD_MS = 30_000;

/** What the tab must know when the identity provider sends it back. */
interface Attempt {
  tenant: string;
  state: string;
  nonce: string;
  verifier: string;
  /** The page that was asked for. */
  hash: string;
}

interface Tokens {
  tenant: string;
  bearer: string;
  refresh?: string;
  renewAt: number;
  expiresAt: number;
}

const here = (path = ".") => new URL(path, location.href).href;
const stored = <Value>(name: "tokens" | "sso-attempt"): Value | undefined =>
  JSON.parse(recall(name) ?? "null") ?? undefined;

async function ask(path: string, request?: RequestInit): Promise<Response> {
  const response = await fetch(here(`sign-in${path}`), request);
  // A 400 is the identity provider's own refusal, which oauth4webapi reads.
  if (response.ok || response.status === 400) return response;
  const { error }: Partial<Answers["Failure"]> = await response.json().catch(() => ({}));
  throw new ApiError(response.status, error?.code ?? "unexpected", error?.message ?? "Single sign-on is unavailable.");
}

export async function signInWays(): Promise<SignInWays> {
  return (await ask("")).json();
}

async function providerOf(tenant: string) {
  const path = `/${encodeURIComponent(tenant)}`;
  const [oauth, response] = await Promise.all([import("oauth4webapi"), ask(path)]);
  const { metadata, clientId, ...provider }: SignInProvider = await response.json();
  const options: OAuth.TokenEndpointRequestOptions = {
    // The page's content policy lets it talk only to its own server, which passes the request on.
    [oauth.customFetch]: (_url, { body }) =>
      ask(`${path}/token`, { method: "POST", body: JSON.stringify(Object.fromEntries(body)) }),
    // The server allows that only for an issuer on loopback.
    [oauth.allowInsecureRequests]: true,
  };
  return {
    ...provider,
    oauth,
    options,
    server: metadata as OAuth.AuthorizationServer,
    client: { client_id: clientId },
  };
}

/** Leaves this page for the identity provider's. */
export async function beginSso(tenant: string): Promise<void> {
  if (!isSecureContext) throw new Error("Single sign-on needs the console to be served over HTTPS.");
  const { oauth, server, client, scope, params } = await providerOf(tenant);
  const [state, nonce] = [oauth.generateRandomState(), oauth.generateRandomNonce()];
  const verifier = oauth.generateRandomCodeVerifier();
  remember(
    "sso-attempt",
    JSON.stringify({ tenant, state, nonce, verifier, hash: location.hash } satisfies Attempt),
    "tab",
  );
  // The provider still knows whoever signed out here, and would let the next person in as them.
  const prompt = [params.prompt, (recall("signed-out") ?? "") !== (recall("sso-after") ?? "") && "login"]
    .filter(Boolean)
    .join(" ");
  const url = new URL(server.authorization_endpoint ?? "");
  const query = {
    ...{ ...params, ...client, scope, state, nonce, response_type: "code", redirect_uri: here() },
    ...{ code_challenge: await oauth.calculatePKCECodeChallenge(verifier), code_challenge_method: "S256" },
    ...(prompt && { prompt }),
  };
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  location.assign(url);
}

export function isBackFromSso(): boolean {
  return new URLSearchParams(location.search).has("state");
}

/** Exchanges the code in the address for tokens, and keeps them. */
export async function finishSso(): Promise<void> {
  const [answer, attempt] = [new URL(location.href), stored<Attempt>("sso-attempt")];
  forget("sso-attempt");
  history.replaceState(null, "", here() + (attempt?.hash ?? ""));
  if (attempt?.state !== answer.searchParams.get("state"))
    throw new Error("That sign-in was not begun in this tab. Try again.");
  const { tenant, state, nonce: expectedNonce, verifier } = attempt;
  const { oauth, server, client, options, sendsIdToken } = await providerOf(tenant);
  try {
    const code = oauth.validateAuthResponse(server, client, answer, state);
    const response = await oauth.authorizationCodeGrantRequest(
      server,
      client,
      oauth.None(),
      code,
      here(),
      verifier,
      options,
    );
    const granted = await oauth.processAuthorizationCodeResponse(server, client, response, { expectedNonce });
    keep(tenant, granted, sendsIdToken ? oauth.getValidatedIdTokenClaims(granted) : undefined);
  } catch (error) {
    if (!(error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError)) throw error;
    throw new Error(`The identity provider refused: ${error.error_description ?? error.error}`);
  }
  remember("sso-after", recall("signed-out") ?? "", "browser");
}

/** For tokens that the server will not take. The next try asks who is there, in case another account would do. */
export function dropSso(): void {
  forget("tokens");
  remember("sso-after", "a refusal", "browser");
}

/** With `idToken`, that is what the API takes. */
function keep(tenant: string, granted: OAuth.TokenEndpointResponse, idToken?: OAuth.IDToken, earlier?: Tokens): void {
  // By its length and not its end, since this machine's clock may be wrong.
  const lastsMs = 1000 * (idToken ? idToken.exp - idToken.iat : (granted.expires_in ?? 300));
  const tokens: Tokens = {
    tenant,
    bearer: (idToken && granted.id_token) ?? granted.access_token,
    refresh: granted.refresh_token ?? earlier?.refresh,
    renewAt: Date.now() + lastsMs - Math.min(RENEW_AHEAD_MS, lastsMs / 2),
    expiresAt: Date.now() + lastsMs,
  };
  remember("tokens", JSON.stringify(tokens), "tab");
}

async function renew(tokens: Tokens, refresh: string): Promise<void> {
  const { oauth, server, client, options, sendsIdToken } = await providerOf(tokens.tenant);
  const response = await oauth.refreshTokenGrantRequest(server, client, oauth.None(), refresh, options);
  const granted = await oauth.processRefreshTokenResponse(server, client, response).catch((error) => {
    if (!(error instanceof oauth.ResponseBodyError)) throw error;
  });
  // The person may have signed out meanwhile.
  if (stored<Tokens>("tokens")?.bearer !== tokens.bearer) return;
  if (granted)
    keep(tokens.tenant, granted, sendsIdToken ? oauth.getValidatedIdTokenClaims(granted) : undefined, tokens);
  else remember("tokens", JSON.stringify({ ...tokens, refresh: undefined }), "tab");
}

/** For a client. A token that cannot be renewed is sent until the server refuses it, which signs the tab out. */
export function ssoCredentials(): { tenant?: string; key(): Promise<string> } {
  // One at a time, since a provider takes a refresh token's second use for theft.
  let renewing: Promise<void> | undefined;
  return {
    tenant: stored<Tokens>("tokens")?.tenant,
    async key() {
      const tokens = stored<Tokens>("tokens");
      if (tokens?.refresh && Date.now() >= tokens.renewAt) {
        renewing ??= renew(tokens, tokens.refresh).finally(() => {
          renewing = undefined;
        });
        await renewing.catch((error) => {
          if (Date.now() >= tokens.expiresAt && !(error instanceof ApiError && error.status === 404)) throw error;
        });
      }
      return stored<Tokens>("tokens")?.bearer ?? "";
    },
  };
}
