import { randomBytes } from "node:crypto";
import { digest } from "../../core/digest.ts";
import { inRoleOrder } from "../../core/roles.ts";
import type { Database } from "../../store/database.ts";
import { runOnRecord, THE_SERVER } from "./on-record.ts";

/** `admin`, `member`, `approver`, `auditor`, or a name of the tenant's own. */
export type Role = string;

export interface KeyInfo {
  id: string;
  tenant: string;
  /** Whom the journal names for what is done with it. */
  user: string;
  roles: Role[];
  /** It may act for any end user, and give them its own roles. */
  service?: boolean;
  createdAt: number;
  revokedAt?: number;
}

/** The secret is given once, here. Only its hash is stored. */
export interface NewKey extends KeyInfo {
  key: string;
}

const KEY_FORM = /^lgt_[0-9a-f]{12}_[0-9a-f]{64}$/;

interface KeyRow {
  id: string;
  tenant: string;
  user_name: string;
  roles: string;
  service: number;
  created_at: number;
  revoked_at: number | null;
}

export class KeyTable {
  private readonly finding = new Map<string, Promise<KeyInfo | undefined>>();

  constructor(private readonly database: Database) {}

  async create(
    { tenant, user, roles: given, service }: Pick<KeyInfo, "tenant" | "user" | "roles" | "service">,
    author = THE_SERVER,
  ): Promise<NewKey> {
    const id = randomBytes(6).toString("hex");
    // With this much chance in it, a plain hash is as good as a slow one.
    const key = `lgt_${id}_${randomBytes(32).toString("hex")}`;
    // Its end users are members, and it can give no role that it lacks.
    const roles = inRoleOrder(service ? ["member", ...given] : given);
    const info = { id, tenant, user, roles, ...(service && { service }), createdAt: Date.now() };
    const facts = { key: id, user, roles, ...(service && { service }) };
    await runOnRecord(
      this.database,
      tenant,
      { type: "key.created", facts, ...author },
      "INSERT INTO legato_keys (id, hash, tenant, user_name, roles, service, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
      ...[id, digest(key), tenant, user, roles.join(), service ? 1 : 0, info.createdAt],
    );
    return { ...info, key };
  }

  /** Nothing for a key that is unknown or revoked. */
  async holderOf(key: string): Promise<KeyInfo | undefined> {
    if (!KEY_FORM.test(key)) return undefined;
    return (await this.select("WHERE hash = ? AND revoked_at IS NULL", digest(key)))[0];
  }

  /** Every event stream asks before it sends, so those that ask together share one query. */
  async find(id: string): Promise<KeyInfo | undefined> {
    if (!/^[0-9a-f]{12}$/.test(id)) return undefined;
    const finding =
      this.finding.get(id) ??
      this.select("WHERE id = ?", id)
        .then(([key]) => key)
        .finally(() => this.finding.delete(id));
    this.finding.set(id, finding);
    return finding;
  }

  async isRevoked(id: string): Promise<boolean> {
    const key = await this.find(id);
    return !key || key.revokedAt !== undefined;
  }

  list(tenant?: string): Promise<KeyInfo[]> {
    const order = "ORDER BY tenant, created_at, id";
    return tenant === undefined ? this.select(order) : this.select(`WHERE tenant = ? ${order}`, tenant);
  }

  /** Whether this user has a valid key, or only revoked ones. */
  async ofUser(tenant: string, user: string): Promise<"valid" | "revoked" | "none"> {
    const select =
      "SELECT count(*) AS made, count(revoked_at) AS revoked FROM legato_keys WHERE tenant = ? AND user_name = ?";
    const [row] = await this.database.all<{ made: number; revoked: number }>(select, tenant, user);
    return !row?.made ? "none" : row.made > row.revoked ? "valid" : "revoked";
  }

  async revoke(key: KeyInfo, author = THE_SERVER): Promise<KeyInfo> {
    const { id, tenant, user, revokedAt = Date.now() } = key;
    await runOnRecord(
      this.database,
      tenant,
      { type: "key.revoked", facts: { key: id, user }, ...author },
      "UPDATE legato_keys SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL",
      revokedAt,
      id,
    );
    return { ...key, revokedAt };
  }

  private async select(clause: string, ...values: string[]): Promise<KeyInfo[]> {
    const select = `SELECT id, tenant, user_name, roles, service, created_at, revoked_at FROM legato_keys ${clause}`;
    return (await this.database.all<KeyRow>(select, ...values)).map((row) => ({
      id: row.id,
      tenant: row.tenant,
      user: row.user_name,
      roles: row.roles.split(","),
      ...(row.service === 1 && { service: true }),
      createdAt: row.created_at,
      ...(row.revoked_at !== null && { revokedAt: row.revoked_at }),
    }));
  }
}
