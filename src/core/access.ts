import { digest } from "./digest.ts";
import { LegatoError } from "./errors.ts";
import type { SessionInfo, Share } from "./store.ts";
import type { Principal } from "./tool.ts";

/** What someone may do with a session, from the least to the most. `own` adds sharing it. */
const LEVELS = ["read", "write", "own"] as const;
export type Access = (typeof LEVELS)[number];

/**
 * A principal with no `user` key is the host itself, which holds the store. One whose `user` is undefined is not: that
 * is what a failed sign-in gives.
 */
export function isHost(principal: Principal): boolean {
  return !("user" in principal);
}

/** As text, since a host written in JavaScript may number its users. Everyone nameless is the one user "". */
export function userOf(principal: Principal): string | undefined {
  return isHost(principal) ? undefined : String(principal.user ?? "");
}

/** Stands for the user in a counter's name, which outlives the erasure of their sessions. */
export function userDigest(principal: Principal): string {
  return digest(JSON.stringify(userOf(principal) ?? "")).slice(0, 32);
}

export function hasRole({ roles }: Principal, ...wanted: string[]): boolean {
  return Array.isArray(roles) && wanted.some((role) => roles.includes(role));
}

export function readsEverySession(principal: Principal): boolean {
  return isHost(principal) || hasRole(principal, "admin", "auditor");
}

/** Approvers see every question and grant, but not the sessions around them. */
export function readsEveryQuestion(principal: Principal): boolean {
  return readsEverySession(principal) || hasRole(principal, "approver");
}

export function accessTo(info: Pick<SessionInfo, "owner" | "sharing">, principal: Principal): Access | undefined {
  const user = userOf(principal);
  if (isHost(principal) || hasRole(principal, "admin") || info.owner === user) return "own";
  const share = sharesOf(info).find((candidate) => candidate.user === user);
  return share?.access ?? (readsEverySession(principal) ? "read" : undefined);
}

export function may(principal: Principal, need: Access, info: Pick<SessionInfo, "owner" | "sharing">): boolean {
  const access = accessTo(info, principal);
  return access !== undefined && LEVELS.indexOf(access) >= LEVELS.indexOf(need);
}

/** To someone who may not read it, a session is no different from one that does not exist. */
export function checkAccess(principal: Principal, need: Access, info: SessionInfo): void {
  if (may(principal, need, info)) return;
  if (!may(principal, "read", info)) throw noSuchSession(info.session);
  const who = need === "own" ? "Only they or an admin can share it." : "Ask them to share it with write access.";
  throw new LegatoError("forbidden", `Session ${info.session} is ${info.owner ?? "the host"}'s. ${who}`);
}

export function noSuchSession(session: string): LegatoError {
  return new LegatoError("unknown-session", `There is no session ${session}. \`legato sessions\` lists them.`);
}

export function sharesOf({ sharing }: Pick<SessionInfo, "sharing">): Share[] {
  return sharing?.shares ?? [];
}
