// Libraries do all of OAuth. This file hands them what is stored, and turns what they give back into plain records.

import { randomBytes, randomUUID } from "node:crypto";
import {
  auth,
  computeScopeUnion,
  createPrivateKeyJwtAuth,
  discoverOAuthServerInfo,
  type FetchLike,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  OAuthError,
  type OAuthTokens,
  refreshAuthorization,
  selectClientAuthMethod,
} from "@modelcontextprotocol/client";
import type { AuthorizationServer } from "oauth4webapi";
import { oauthCauses } from "../../../core/wording/oauth.ts";
import { bareHost, isLoopback, isSecure } from "../../../system/http/proxy.ts";
import { guardedFetch, type Reach } from "./fetch.ts";
import type { Challenge, Grant, PendingSignIn, Registration } from "./record.ts";
import type { OAuthSettings } from "./settings.ts";

const SIGN_IN_MS = 10 * 60_000;
const REFRESH_AHEAD_MS = 60_000;
/** With these, an authorization server says that the sign-in is over. Any other failure may pass. */
const FINAL_ERRORS = ["invalid_grant", "invalid_client", "unauthorized_client", "invalid_scope"];

export class Flows {
  private readonly fetchFn: FetchLike;

  constructor(
    private readonly serverUrl: string,
    private readonly settings: OAuthSettings,
    reach: Omit<Reach, "configured">,
  ) {
    this.fetchFn = guardedFetch({ ...reach, configured: [serverUrl, settings.issuer ?? serverUrl] });
  }

  /** Registers if need be, and gives the page on which the user consents. `challenges` has the latest first. */
  async begin(redirectUrl: string, challenges: Challenge[], earlier: Grant | undefined) {
    const [discovery, state] = [await this.discover(challenges), randomBytes(32).toString("base64url")];
    if (!discovery.authorizationServerMetadata && challenges.length === 0) throw new Error(oauthCauses.noOAuth);
    // Each sign-in registers afresh, since an earlier client may have expired, or be held to a narrower scope.
    const draft: Draft = { discovery, redirectUrl, state };
    const asked = challenges.filter(({ isStepUp }) => isStepUp || !this.settings.scope).map(({ scope }) => scope);
    const scope = computeScopeUnion(this.settings.scope, ...asked);
    await this.authorize(draft, { scope: scope && computeScopeUnion(earlier?.scope, scope) });

    const { page, codeVerifier = "", ...registration } = draft;
    if (!page || !isSecure(page)) throw new Error(oauthCauses.unsafePage);
    const pending: PendingSignIn = {
      ...{ ...registration, state, codeVerifier, redirectUrl },
      scope: page.searchParams.get("scope") ?? undefined,
      expiresAt: Date.now() + SIGN_IN_MS,
    };
    return { url: page.href, pending };
  }

  /** `answer` is the query that the browser came back with. */
  async finish(pending: PendingSignIn, answer: URLSearchParams): Promise<Grant> {
    const authorizationCode = answer.get("code");
    if (!authorizationCode) throw new Error(oauthCauses.declined(answer.get("error") ?? "no code"));
    const draft: Draft = { ...pending };
    await this.authorize(draft, { authorizationCode, iss: answer.get("iss") ?? undefined });
    return grantOf(draft);
  }

  /** With no person to consent, a scope in the settings is the most that is asked for. */
  async asClient(challenge: Challenge | undefined, earlier: Grant | undefined): Promise<Grant> {
    const discovery = earlier?.discovery ?? (await this.discover(challenge ? [challenge] : []));
    const draft: Draft = {
      discovery,
      scope: this.settings.scope ?? computeScopeUnion(earlier?.scope, challenge?.scope),
    };
    await this.authorize(draft, { scope: draft.scope });
    return grantOf(draft);
  }

  /** Nothing if the sign-in is over. */
  async refresh(grant: Grant, refreshToken: string): Promise<Grant | undefined> {
    const { authorizationServerUrl, authorizationServerMetadata: metadata } = grant.discovery;
    const { clientInformation, addClientAuthentication } = this.clientOf(grant);
    if (!clientInformation) return undefined;
    try {
      const tokens = await refreshAuthorization(authorizationServerUrl, {
        ...{ metadata, clientInformation, addClientAuthentication, refreshToken },
        resource: grant.resource,
        fetchFn: this.fetchFn,
      });
      return { ...grant, ...tokenFields(tokens) };
    } catch (error) {
      if (error instanceof OAuthError && FINAL_ERRORS.includes(error.code)) return undefined;
      throw error;
    }
  }

  /** By RFC 7009, which the SDK lacks. Throws if the authorization server has no endpoint for it. */
  async revoke(grant: Grant): Promise<boolean> {
    const metadata = grant.discovery.authorizationServerMetadata;
    const { clientInformation: client, addClientAuthentication } = this.clientOf(grant);
    if (!metadata || !client) return false;
    const oauth = await import("oauth4webapi");
    const { client_id, client_secret = "" } = client;
    const methods = {
      client_secret_basic: oauth.ClientSecretBasic,
      client_secret_post: oauth.ClientSecretPost,
      none: oauth.None,
    };
    const method = methods[selectClientAuthMethod(client, metadata.token_endpoint_auth_methods_supported ?? [])];
    const response = await oauth.revocationRequest(
      metadata as AuthorizationServer,
      { client_id },
      addClientAuthentication
        ? async (_server, _client, body, headers) => addClientAuthentication(headers, body, metadata.issuer, metadata)
        : method(client_secret),
      grant.refreshToken ?? grant.accessToken,
      {
        [oauth.customFetch]: (url, { headers, body }) => this.fetchFn(url, { headers, body }),
        [oauth.allowInsecureRequests]: isLoopback(bareHost(new URL(metadata.issuer))),
      },
    );
    return response.ok;
  }

  /** The MCP server names its authorization server, so it would choose who gets a secret unless the settings do. */
  private async discover(challenges: Challenge[]): Promise<OAuthDiscoveryState> {
    const { issuer, clientSecret, privateKey } = this.settings;
    const named = challenges.find(({ resourceMetadataUrl }) => resourceMetadataUrl)?.resourceMetadataUrl;
    const found = await discoverOAuthServerInfo(this.serverUrl, {
      resourceMetadataUrl: named ? new URL(named) : undefined,
      fetchFn: this.fetchFn,
      // A named issuer is checked below. Some providers serve one issuer's metadata under each tenant's path.
      skipIssuerMetadataValidation: issuer !== undefined,
    });
    const actual = issuerOf(found);
    if (issuer === undefined && (clientSecret || privateKey)) throw new Error(oauthCauses.needsIssuer(actual));
    const isAtIssuer = issuer && new URL(found.authorizationServerUrl).origin === new URL(issuer).origin;
    if (issuer && !(isAtIssuer && new URL(actual).href === new URL(issuer).href))
      throw new Error(oauthCauses.otherIssuer(isAtIssuer ? actual : found.authorizationServerUrl));
    return found;
  }

  private clientOf({ client, discovery }: Registration) {
    const { clientId, clientSecret, privateKey, algorithm: alg = "RS256" } = this.settings;
    if (!clientId) return { clientInformation: client };
    return {
      clientInformation: { client_id: clientId, client_secret: clientSecret, issuer: issuerOf(discovery) },
      addClientAuthentication: privateKey
        ? createPrivateKeyJwtAuth({ issuer: clientId, subject: clientId, privateKey, alg })
        : undefined,
    };
  }

  /** Runs the SDK's flow with a provider that reads and fills the draft. */
  private async authorize(draft: Draft, step: { scope?: string; authorizationCode?: string; iss?: string }) {
    const { discovery, redirectUrl } = draft;
    const methods = discovery.authorizationServerMetadata?.token_endpoint_auth_methods_supported;
    const provider: OAuthClientProvider = {
      redirectUrl,
      clientMetadataUrl: this.settings.clientMetadataUrl,
      clientMetadata: {
        client_name: "Legato",
        redirect_uris: redirectUrl ? [redirectUrl] : [],
        grant_types: redirectUrl ? ["authorization_code", "refresh_token"] : ["client_credentials"],
        response_types: ["code"],
        ...(methods?.includes("none") && { token_endpoint_auth_method: "none" }),
      },
      // Its warnings would go to the console, and quote what the authorization server said.
      sdkLogger: {},
      addClientAuthentication: this.clientOf(draft).addClientAuthentication,
      prepareTokenRequest: (scope) =>
        redirectUrl ? undefined : new URLSearchParams({ grant_type: "client_credentials", ...(scope && { scope }) }),
      discoveryState: () => discovery,
      clientInformation: () => this.clientOf(draft).clientInformation,
      state: () => draft.state ?? "",
      codeVerifier: () => draft.codeVerifier ?? "",
      tokens: () => undefined,
      saveClientInformation: (client: OAuthClientInformationMixed) => void Object.assign(draft, { client }),
      saveResourceUrl: (resource) => void Object.assign(draft, { resource }),
      saveCodeVerifier: (codeVerifier) => void Object.assign(draft, { codeVerifier }),
      saveTokens: (tokens) => void Object.assign(draft, { tokens }),
      redirectToAuthorization: (page) => void Object.assign(draft, { page }),
    };
    await auth(provider, { ...step, serverUrl: this.serverUrl, fetchFn: this.fetchFn });
  }
}

interface Draft extends Registration, Partial<Pick<PendingSignIn, "state" | "codeVerifier" | "redirectUrl">> {
  page?: URL;
  tokens?: OAuthTokens;
}

function issuerOf({ authorizationServerMetadata, authorizationServerUrl }: OAuthDiscoveryState): string {
  return authorizationServerMetadata?.issuer ?? authorizationServerUrl;
}

function grantOf({ discovery, client, resource, scope, tokens }: Draft): Grant {
  if (!tokens) throw new Error(oauthCauses.badToken);
  const registration = { discovery, client, resource, scope: computeScopeUnion(scope, tokens.scope) };
  return { ...registration, id: randomUUID(), signedInAt: Date.now(), ...tokenFields(tokens) };
}

function tokenFields({ access_token: accessToken, refresh_token: refreshToken, expires_in }: OAuthTokens) {
  // The error for a header that cannot be sent would quote it.
  if (!/^[!-~]+$/.test(accessToken)) throw new Error(oauthCauses.badToken);
  const lastsMs = expires_in ? expires_in * 1000 : undefined;
  const expiresAt = lastsMs && Date.now() + lastsMs;
  const refreshAt = lastsMs && Date.now() + lastsMs - Math.min(REFRESH_AHEAD_MS, lastsMs / 2);
  return { accessToken, refreshToken, expiresAt, refreshAt };
}
