import type { Author } from "../admin-log.ts";
import { digest } from "../digest.ts";
import type { Call } from "../journal/call.ts";
import type { Facts } from "../journal/records.ts";
import { canonicalJson } from "../json.ts";
import type { Grant } from "../policy.ts";
import type { NewRecord, Store } from "../store.ts";
import { isChild, rootOf, TASK } from "../task-ids.ts";
import type { SessionContext } from "./context.ts";

// A grant stands for as long as its row is in the ledger. Every call that would ask reads the ledger, so a revocation
// holds at once, in every process, without the session's lease.

const ALWAYS = "grant";
/** These rows are deleted with their session. */
export const SESSION_GRANTS = "session grant";

export interface StoredGrant extends Grant {
  id: string;
  /** With `always` it holds in every session of this user in this workspace, and otherwise only in its own. */
  lasts: "session" | "always";
  user: string | null;
  workspace: string | null;
  by: string;
  /** Where it was made. */
  session: string;
  time: number;
}

/** What the record of the answer that gives a grant carries, so that the grant stands and its making is on record. */
export function granting(
  { lease, workspaceRoot }: SessionContext,
  call: Call,
  grant: Grant,
  { lasts, by, via }: Pick<StoredGrant, "lasts"> & Author,
): Pick<NewRecord, "ledger" | "adminLog"> {
  const scope = {
    ...grant,
    user: call.caller.principal.user ?? null,
    workspace: workspaceRoot,
  };
  const id = digest(canonicalJson(lasts === "always" ? scope : { ...grant, session: lease.session })).slice(0, 8);
  const facts = {
    grant: id,
    tool: grant.tool,
    rule: grant.rule,
    lasts,
    session: lease.session,
    user: scope.user ?? undefined,
  };
  return {
    ledger: [{ name: lasts === "always" ? ALWAYS : SESSION_GRANTS, key: id, value: { ...scope, id, by } }],
    adminLog: { type: "grant.made", by, via, facts },
  };
}

async function grantsThatLast(lasts: StoredGrant["lasts"], store: Store, tenant: string): Promise<StoredGrant[]> {
  const rows = await store.readLedger(tenant, lasts === "always" ? ALWAYS : SESSION_GRANTS);
  return rows.map(({ value, session, time }) => ({ ...(value as unknown as StoredGrant), lasts, session, time }));
}

/** Those for always. */
export const standingGrants = (store: Store, tenant: string) => grantsThatLast("always", store, tenant);

export async function allGrants(store: Store, tenant: string): Promise<StoredGrant[]> {
  return [...(await standingGrants(store, tenant)), ...(await grantsThatLast("session", store, tenant))];
}

/** Those that hold for a call of this session now. */
export async function grantsOf({ calls, store, lease, principal, workspaceRoot }: SessionContext): Promise<Grant[]> {
  // Most sessions have never had one of their own, and are spared reading the others'.
  const mayHaveOwn = calls.grants.length > 0 || calls.started.has(TASK) || isChild(lease.session);
  const forSessions = mayHaveOwn ? await grantsThatLast("session", store, lease.tenant) : [];
  const standing = await standingGrants(store, lease.tenant);
  return [
    ...forSessions.filter(({ session }) => rootOf(session) === rootOf(lease.session)),
    ...standing.filter(({ user, workspace }) => user === (principal.user ?? null) && workspace === workspaceRoot),
  ];
}

/** Any session of the tenant can take the record. */
export async function revokeGrant(
  { journal, principal }: SessionContext,
  facts: Facts<"grant.revoked">,
): Promise<void> {
  const ledger = [ALWAYS, SESSION_GRANTS].map((name) => ({ name, key: facts.grant, value: null }));
  const { user: by = "user", via } = principal;
  const adminLog = { type: "grant.ended", by, via, facts: { grant: facts.grant } } as const;
  journal.record({ type: "grant.revoked", actor: by, facts: { ...facts, via }, ledger, adminLog });
  await journal.commit();
}
