import { hasRole } from "../../core/access.ts";
import { messageOf } from "../../core/errors.ts";
import type { Principal } from "../../core/tool.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import type { Caller } from "./caller.ts";
import { BadToken, type Claims, mismatchOf, personIn, viaOf } from "./claims.ts";
import type { OidcSettings } from "./settings.ts";
import type { SignIns, TenantSignIn } from "./sign-ins.ts";

/** With a symmetric one, anyone who has read the issuer's public keys could sign. */
const ALGORITHMS = "RS256 RS384 RS512 PS256 PS384 PS512 ES256 ES384 ES512 EdDSA Ed25519".split(" ");
/** For a token that is used at once, from an issuer whose clock is ahead. Expiry gets none. */
const CLOCK_TOLERANCE_SECONDS = 60;

type Services = Pick<ServerNode, "control" | "store" | "signIns" | "log">;

/** Whom an OIDC token stands for. `named` is the tenant that the request names, if any. */
export async function callerWithToken(node: Services, token: string, named: string | undefined): Promise<Caller> {
  const { tenant, settings, claims } = await verified(node.signIns, token, named);
  const { user, roles } = personIn(claims, settings);
  if (roles.length === 0) throw new Refusal("forbidden", "You have no role here. Ask an admin for one.");
  // Whoever can choose their name at the issuer could otherwise take over that user's sessions, grants and rules.
  if (!settings.linkKeyUsers && (await isKeysUser(node, tenant, user)))
    throw new Refusal(
      "forbidden",
      `A key's user is also named ${user}. The operator can set oidc.userPrefix, or oidc.linkKeyUsers if that is you.`,
    );
  const { staff } = settings;
  const isStaff = Array.isArray(staff) ? hasRole({ roles }, ...staff) : staff;
  return {
    tenant,
    user,
    roles,
    via: viaOf(settings),
    token: { claims, expiresAt: Number(claims.exp) * 1000, isStaff },
  };
}

/** A revoked key counts only if it has left sessions, so that revoking a key made by mistake lets the token's user back in. */
async function isKeysUser({ control, store }: Services, tenant: string, user: string): Promise<boolean> {
  const keys = await control.keys.ofUser(tenant, user);
  if (keys !== "revoked") return keys === "valid";
  const [latest] = await store.listSessions({ tenant, owner: user, limit: 1 });
  if (!latest) return false;
  const last = await store.lastRecord(latest, ["run.started", "call.submitted"]).catch(() => undefined);
  const { principal } = (last?.facts ?? {}) as { principal?: Principal };
  return principal?.user !== user || !principal.via?.startsWith("oidc:");
}

async function verified(signIns: SignIns, token: string, named: string | undefined) {
  const { decodeJwt, jwtVerify } = await import("jose");
  const orBad = async <Result>(check: () => Result | Promise<Result>) => {
    try {
      return await check();
    } catch (error) {
      throw error instanceof Refusal ? error : new BadToken(messageOf(error).slice(0, 200));
    }
  };
  // Until the signature has been checked, the claims only choose among what operators have set, or refuse the token.
  const claims: Claims = await orBad(() => decodeJwt(token));
  if (typeof claims.exp !== "number") throw new BadToken("it has no exp");
  if (claims.exp * 1000 <= Date.now()) throw new BadToken("it has expired");
  if (claims.cnf !== undefined) throw new BadToken("it is bound to a key of its holder's, and so is no bearer token");
  if (claims.events !== undefined) throw new BadToken("it reports an event, such as a logout");
  const tenant = named ?? (await tenantFor(signIns, claims));
  const settings = settingsFor(await signIns.of(tenant), claims);
  if (!settings) throw new BadToken("its iss is not an issuer of the tenant that was named");
  const mismatch = mismatchOf(claims, settings);
  if (mismatch) throw new BadToken(mismatch);

  const options = { algorithms: ALGORITHMS, clockTolerance: CLOCK_TOLERANCE_SECONDS };
  await orBad(() => jwtVerify(token, signIns.issuerOf(settings).keyFor, options));
  return { tenant, settings, claims };
}

async function tenantFor(signIns: SignIns, claims: Claims): Promise<string> {
  let cause = "its iss is no tenant's issuer";
  const [first, second] = await signIns.where((tenant) => {
    const settings = settingsFor(tenant, claims);
    const mismatch = settings && mismatchOf(claims, settings);
    cause = mismatch ?? cause;
    return settings !== undefined && !mismatch;
  });
  if (!first) throw new BadToken(cause);
  if (second) throw new BadToken(`it fits both ${first.tenant} and ${second.tenant}, and Legato-Tenant names neither`);
  return first.tenant;
}

function settingsFor({ oidc }: TenantSignIn, { iss }: Claims): OidcSettings | undefined {
  return oidc.find(({ issuer }) => issuer === iss);
}

/** Its key has been revoked, or the tenant's settings no longer make the same of its token. Expiry is another matter. */
export async function isRevoked({ control, signIns }: Services, caller: Caller): Promise<boolean> {
  if (caller.key) return control.keys.isRevoked(caller.key.id);
  const { claims = {} } = caller.token ?? {};
  const settings = settingsFor(await signIns.of(caller.tenant), claims);
  try {
    if (!settings || mismatchOf(claims, settings)) return true;
    const { user, roles } = personIn(claims, settings);
    return user !== caller.user || !caller.roles.every((role) => roles.includes(role));
  } catch (error) {
    if (error instanceof BadToken) return true;
    throw error;
  }
}
