import type { Field } from "../../core/field.ts";
import { roleProblem } from "../../core/roles.ts";
import { bareHost, isLoopback } from "../../system/http/proxy.ts";

/** One issuer whose tokens a tenant accepts, and what their claims mean. */
export interface OidcSettings {
  issuer: string;
  audience: string[];
  /** Each of these claims must be, or list, one of its values. */
  requiredClaims: [claim: string, values: string[]][];
  userClaim: string;
  userPrefix: string;
  /** A token's user and a key's user of the same name are one person. */
  linkKeyUsers: boolean;
  defaultRoles: string[];
  /** Whether its users are the tenant's own people, or the roles of those who are. Others are customers. */
  staff: boolean | string[];
  rolesClaim?: string;
  groupsClaim: string;
  groups: Map<string, string[]>;
  console?: { clientId: string; scope: string; params: Record<string, string> };
}

export interface SignInSettings {
  oidc: OidcSettings[];
  /** The other sites whose pages may call the API. */
  allowedOrigins: string[];
}

export const NO_SIGN_IN: SignInSettings = { oidc: [], allowedOrigins: [] };

const MOST_ISSUERS = 10;
const KEYS = [
  ...(["issuer", "audience", "requiredClaims", "userClaim", "userPrefix", "linkKeyUsers"] as const),
  ...(["defaultRoles", "staff", "rolesClaim", "groupsClaim", "groups", "console"] as const),
];
/** The console sets these itself, and sign-in is safe only with its values. */
const OWN_PARAMS = /^(client_id|redirect_uri|response_type|response_mode|scope|state|nonce|code_challenge(_method)?)$/;

export function readSignIn(fields: { oidc?: Field; allowedOrigins?: Field }): SignInSettings {
  const oidc: OidcSettings[] = [];
  for (const field of fields.oidc?.items() ?? []) {
    const one = readIssuer(field);
    if (oidc.length === MOST_ISSUERS) field.fail(`a tenant can have up to ${MOST_ISSUERS} issuers.`);
    if (oidc.some(({ issuer }) => issuer === one.issuer)) field.fail(`${one.issuer} is listed twice. Join the two.`);
    if (one.console && oidc.some((other) => other.console)) field.fail("only one issuer can have console.");
    if (oidc.some(({ userPrefix }) => userPrefix.startsWith(one.userPrefix) || one.userPrefix.startsWith(userPrefix)))
      field.fail("two issuers could name the same user. Give each a userPrefix that does not begin another's.");
    oidc.push(one);
  }
  return { oidc, allowedOrigins: fields.allowedOrigins?.texts(originProblem) ?? [] };
}

function readIssuer(field: Field): OidcSettings {
  const keys = field.keys(KEYS);
  const issuer = keys.issuer?.text(issuerProblem) ?? field.fail("oidc needs an issuer, as in its tokens' iss.");
  const audience = keys.audience?.texts() ?? [];
  if (audience.length === 0) field.fail("oidc needs an audience, or tokens meant for any other service would pass.");
  return {
    issuer,
    audience,
    requiredClaims: (keys.requiredClaims?.entries() ?? []).map(([claim, values]) => [
      claim,
      typeof values.value === "boolean" ? [String(values.value)] : values.texts(),
    ]),
    userClaim: keys.userClaim?.text() ?? "sub",
    userPrefix: keys.userPrefix?.text() ?? "",
    linkKeyUsers: keys.linkKeyUsers?.flag() ?? false,
    defaultRoles: keys.defaultRoles?.texts(roleProblem) ?? ["member"],
    staff: typeof keys.staff?.value === "boolean" ? keys.staff.flag() : (keys.staff?.texts(roleProblem) ?? false),
    rolesClaim: keys.rolesClaim?.text(),
    groupsClaim: keys.groupsClaim?.text() ?? "groups",
    groups: new Map((keys.groups?.entries() ?? []).map(([group, roles]) => [group, roles.texts(roleProblem)])),
    console: keys.console && readConsole(keys.console),
  };
}

function readConsole(field: Field): OidcSettings["console"] {
  const keys = field.keys(["clientId", "scope", "params"]);
  const params = (keys.params?.entries() ?? []).map(([name, value]) =>
    OWN_PARAMS.test(name) ? value.fail(`${name} cannot be set in params.`) : [name, value.text()],
  );
  return {
    clientId: keys.clientId?.text() ?? field.fail("console needs a clientId."),
    scope: keys.scope?.text((scope) => (scope.split(" ").includes("openid") ? undefined : "lacks openid")) ?? "openid",
    params: Object.fromEntries(params),
  };
}

/** Whoever could change what travels in the clear could sign in as anyone. */
export function isSecure(url: URL): boolean {
  const isLocal = url.protocol === "http:" && isLoopback(bareHost(url));
  return (url.protocol === "https:" || isLocal) && !url.username && !url.password;
}

function issuerProblem(issuer: string): string | undefined {
  if (!URL.canParse(issuer) || /[?#]/.test(issuer)) return "is not an issuer's address, such as https://id.example.com";
  return isSecure(new URL(issuer))
    ? undefined
    : "must start with https://, unless it is on loopback, and hold no password";
}

function originProblem(origin: string): string | undefined {
  const isExact = /^https?:[^*]+$/.test(origin) && URL.canParse(origin) && new URL(origin).origin === origin;
  return isExact
    ? undefined
    : "is not an origin as a browser sends it, such as https://app.example.com, with no path or *";
}

/** Whether one token could be meant for both. */
export function overlap(one: OidcSettings, other: OidcSettings): boolean {
  const meet = (some: string[], others: string[]) => some.some((value) => others.includes(value));
  const required = new Map(other.requiredClaims);
  const isToldApart = one.requiredClaims.some(([claim, values]) => !meet(values, required.get(claim) ?? values));
  return one.issuer === other.issuer && meet(one.audience, other.audience) && !isToldApart;
}
