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
  token?: { claims: Claims; expiresAt: number };
  /** Who vouches for an end user: `key:` and a service key's id, or `oidc:` and an issuer. Absent for a key's own user. */
  via?: string;
}

export function principalOf({ tenant, user, roles, via }: Caller): Principal {
  return { tenant, user, roles, ...(via && { via }) };
}

export function authorOf({ user, key, via }: Caller): Author {
  return { by: user, via: via ?? `key:${key?.id}` };
}

/** An end user with none of the roles of the tenant's staff. They are told nothing about the tenant as a whole. */
export function isCustomer(caller: Caller): boolean {
  return caller.via !== undefined && !readsEveryQuestion(caller);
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
