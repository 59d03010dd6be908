import { isObject } from "../../core/json.ts";
import { inRoleOrder, isBuiltInRole, MOST_ROLES, roleProblem } from "../../core/roles.ts";
import type { Principal } from "../../core/tool.ts";
import { USER_NAME, USER_NAME_RULE } from "../tenants/names.ts";
import type { OidcSettings } from "./settings.ts";

export type Claims = Record<string, unknown>;

/** A token that is not accepted. The message is for the log alone, and never holds the token. */
export class BadToken extends Error {}

export const viaOf = ({ issuer }: OidcSettings) => `oidc:${issuer}`;

/** The principal came with a token of an issuer that the tenant has since removed. */
export function hasLostIssuer({ via }: Principal, trusted: OidcSettings[]): boolean {
  return via?.startsWith("oidc:") === true && !trusted.some((one) => viaOf(one) === via);
}

/** Why a token with these claims is not meant for a tenant with these settings, if it is not. */
export function mismatchOf(claims: Claims, { audience, requiredClaims }: OidcSettings): string | undefined {
  const hasOneOf = (claim: string, values: string[]) => textsAt(claims, claim).some((one) => values.includes(one));
  if (!hasOneOf("aud", audience)) return "its aud is not the tenant's audience";
  const [claim] = requiredClaims.find(([name, values]) => !hasOneOf(name, values)) ?? [];
  return claim && `its ${claim} is not among requiredClaims`;
}

export function personIn(claims: Claims, settings: OidcSettings): { user: string; roles: string[] } {
  const { userClaim, userPrefix, defaultRoles, rolesClaim, groupsClaim, groups } = settings;
  const name = claimAt(claims, userClaim);
  if (typeof name !== "string" || !USER_NAME.test(name) || !USER_NAME.test(userPrefix + name))
    throw new BadToken(`its ${userClaim} does not name a user by ${USER_NAME_RULE}`);
  // Many issuers let anyone type in any address. Entra says that it has checked one with xms_edov.
  if (userClaim === "email" && String(claims.email_verified ?? claims.xms_edov) !== "true")
    throw new BadToken("it does not say that its email is verified");

  // An issuer's "admin" may be some other application's, so the built-in powers come only through the tenant's mapping.
  const isTaken = (role: string) => role === "member" || (!isBuiltInRole(role) && !roleProblem(role));
  const named = rolesClaim === undefined ? [] : textsAt(claims, rolesClaim).filter(isTaken);
  const mapped = textsAt(claims, groupsClaim).flatMap((group) => groups.get(group) ?? []);
  const roles = inRoleOrder([...defaultRoles, ...mapped, ...named]);
  // Dropping some could drop one that a rule denies.
  if (roles.length > MOST_ROLES) throw new BadToken(`it gives more than ${MOST_ROLES} roles`);
  return { user: userPrefix + name, roles };
}

/** By its whole name, which may be a URL, or else by a dotted path such as `realm_access.roles`. */
function claimAt(claims: Claims, name: string): unknown {
  if (Object.hasOwn(claims, name)) return claims[name];
  return name.split(".").reduce<unknown>((value, key) => (isObject(value) ? value[key] : undefined), claims);
}

function textsAt(claims: Claims, name: string): string[] {
  return [claimAt(claims, name)]
    .flat()
    .filter((value) => typeof value === "string" || typeof value === "boolean")
    .map(String);
}
