import type { OAuthClientInformationMixed, OAuthDiscoveryState } from "@modelcontextprotocol/client";
import { isObject, parseJson } from "../../../core/json.ts";

/** All that is stored for one account at one server. */
export interface AccountRecord {
  /** A digest of the server's URL, and of the client and issuer that the settings name. Others may not use it. */
  binding: string;
  grant?: Grant;
  pending?: PendingSignIn;
  /** What the server last asked for and did not get. The next sign-in asks for it. */
  wanted?: Challenge;
}

/** What a server's 401 or 403 says in its WWW-Authenticate header. */
export interface Challenge {
  scope?: string;
  resourceMetadataUrl?: string;
  /** The token is good, but lacks a scope. */
  isStepUp?: boolean;
}

/** The authorization server as it was at the sign-in. Nothing that the MCP server says later can move a token elsewhere. */
export interface Registration {
  discovery: OAuthDiscoveryState;
  /** Absent for a client that the settings name, whose secret is never stored. */
  client?: OAuthClientInformationMixed;
  resource?: string;
  scope?: string;
}

export interface PendingSignIn extends Registration {
  redirectUrl: string;
  state: string;
  codeVerifier: string;
  expiresAt: number;
}

export interface Grant extends Registration {
  /** Of the sign-in. It stays the same when the tokens are refreshed. */
  id: string;
  signedInAt: number;
  accessToken: string;
  refreshToken?: string;
  refreshAt?: number;
  expiresAt?: number;
}

/** A damaged value counts as none, so that signing in again mends it. */
export function recordIn(value: string | undefined): AccountRecord | undefined {
  const record = parseJson(value ?? "");
  return isObject(record) && typeof record.binding === "string" ? (record as unknown as AccountRecord) : undefined;
}

export function tokensIn(record: AccountRecord | undefined): string[] {
  const { grant, pending } = record ?? {};
  const values = [
    grant?.accessToken,
    grant?.refreshToken,
    grant?.client?.client_secret,
    pending?.client?.client_secret,
  ];
  return values.filter((value) => typeof value === "string");
}
