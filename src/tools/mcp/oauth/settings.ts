import type { Field } from "../../../core/field.ts";
import { isObject } from "../../../core/json.ts";
import { suggestion } from "../../../core/suggestion.ts";
import { printable } from "../printable.ts";

export interface OAuthSettings {
  /** `client_credentials` signs in as the client itself, with no person. Default `authorization_code`. */
  grant?: "authorization_code" | "client_credentials";
  /** The only authorization server to use. It may be at a private address. A secret or a private key needs it. */
  issuer?: string;
  /** Separated by spaces. Default what the server asks for. */
  scope?: string;
  /** Of a client that is registered already. Without one, Legato registers itself. */
  clientId?: string;
  clientSecret?: string;
  /** PKCS #8 in PEM, with which the client signs an assertion in place of sending a secret. */
  privateKey?: string;
  /** Of that signature. Default `RS256`. */
  algorithm?: string;
  /** A client ID metadata document, for an authorization server that takes one in place of a registration. */
  clientMetadataUrl?: string;
  /** Where the browser is sent back to. */
  redirectUrl?: string;
}

/** The MCP SDK's `AuthProvider` or `OAuthClientProvider`. */
export type AuthProvider = { token(): unknown } | { tokens(): unknown; clientInformation(): unknown };

const URLS = ["issuer", "clientMetadataUrl", "redirectUrl"] as const;
const TEXTS = ["clientId", "clientSecret", "privateKey", "algorithm"] as const;
const KEYS = ["grant", "scope", "scopes", "callbackPort", "enabled", ...URLS, ...TEXTS];

/** `text` reads a value with its variables expanded. No message shows a value, which may be a credential. */
export function checkOAuth(field: Field, text: (field: Field) => string): OAuthSettings | false {
  if (typeof field.value === "boolean") return field.value && {};
  if (!isObject(field.value)) field.fail("oauth must be true, false or a mapping of settings.");
  const given = Object.fromEntries(field.entries().filter(([, { value }]) => value !== null));
  if (given.enabled?.value === false) return false;
  for (const [key, entry] of Object.entries(given)) {
    // Other clients keep keys of their own here, so only a near miss is taken for a mistake.
    const hint = KEYS.includes(key) ? "" : suggestion(key, KEYS);
    if (hint.startsWith("Did you mean")) entry.fail(`unknown key ${printable(key, 40)}. ${hint}`);
  }

  const settings: OAuthSettings = {};
  if (given.callbackPort) settings.redirectUrl = `http://localhost:${given.callbackPort.count(65_535)}/callback`;
  for (const key of TEXTS) if (given[key]) settings[key] = text(given[key]).trim();
  for (const key of URLS) {
    if (!given[key]) continue;
    const url = text(given[key]).trim();
    if (!/^https?:\/\//.test(url) || !URL.canParse(url)) given[key].fail(`${key} must start with https:// or http://.`);
    settings[key] = url;
  }
  const scope = (given.scope ?? given.scopes)?.items().map(text).join(" ");
  if (scope) settings.scope = scope;
  if (given.grant) settings.grant = given.grant.choice(["authorization_code", "client_credentials"] as const);

  const hasProof = Boolean(settings.clientSecret || settings.privateKey);
  if (hasProof && !settings.clientId) field.fail("oauth has a secret or a key, so it needs a clientId too.");
  if (settings.grant === "client_credentials" && !hasProof)
    field.fail("client_credentials needs a clientId, and a clientSecret or a privateKey.");
  return settings;
}

export function checkAuthProvider(field: Field): AuthProvider {
  const { value } = field;
  if (isObject(value) && [value.token, value.tokens].some((method) => typeof method === "function"))
    return value as AuthProvider;
  return field.fail("authProvider must be the MCP SDK's AuthProvider or OAuthClientProvider.");
}
