import { readsEveryQuestion } from "../../core/access.ts";
import type { Author } from "../../core/admin-log.ts";
import type { Principal } from "../../core/tool.ts";
import type { KeyInfo } from "../control/keys.ts";
import { Refusal } from "../refusal.ts";
import type { Claims } from "./claims.ts";

/** Whom a request acts for, and what showed that. */
export interface Caller {
  tenant: string;
  user: string;
  roles: string[];
  /** The key that it came with. Absent for a token. */
  key?: KeyInfo;
  /** `isStaff`: the issuer's settings count this user among the tenant's own people. */
  token?: { claims: Claims; expiresAt: number; isStaff: boolean };
  /** Who vouches for an end user: `key:` and a service key's id, or `oidc:` and an issuer. Absent for a key's own user. */
  via?: string;
}

export function principalOf({ tenant, user, roles, via }: Caller): Principal {
  return { tenant, user, roles, ...(via && { via }) };
}

export function authorOf({ user, key, via }: Caller): Author {
  return { by: user, via: via ?? `key:${key?.id}` };
}

/** An end user who is not of the tenant's staff. They are told nothing about the tenant as a whole. */
export function isCustomer(caller: Caller): boolean {
  return caller.via !== undefined && !caller.token?.isStaff && !readsEveryQuestion(caller);
}

/** For what would let a customer steer the tenant's tools, and not only talk to its agent. A service key chooses for its own users. */
export function checkStaff(caller: Caller, action: string): void {
  if (caller.token && isCustomer(caller))
    throw new Refusal("forbidden", `Only staff may ${action}. The tenant's oidc.staff says who they are.`);
}

/** A run keeps the roles that it started with, so its user could otherwise go on using one that they have lost. */
export function checkRolesKept(caller: Caller, ofRun: Principal | undefined): void {
  const lost = caller.via && caller.user === ofRun?.user && ofRun.roles?.find((role) => !caller.roles.includes(role));
  if (lost) throw new Refusal("forbidden", `That run has the role ${lost}, which you no longer have. Start a new one.`);
}

export function hasExpired({ token }: Caller): boolean {
  return token !== undefined && Date.now() >= token.expiresAt;
}

export function lacksRole({ user, roles, via }: Caller, wanted: string): Refusal {
  return new Refusal(
    "forbidden",
    `This needs the role ${wanted}, and ${via ? user : "the key"} has ${roles.join(", ")}.`,
  );
}

/** Equal for two requests only if the same person made both, in the same way and with the same roles. */
export function identityOf({ tenant, user, roles, key, via }: Caller): string {
  return JSON.stringify([tenant, user, roles, key?.id ?? via]);
}
