import type { Database } from "../../store/database.ts";

/** A node that has stopped does not take its reports back, so they expire. */
const BELIEVED_MS = 120_000;

interface TenantProblem {
  tenant: string;
  /** The host and process that found it. Nodes can differ in their variables and files. */
  node: string;
  cause: string;
}

/** Why tenants cannot run, as each node last found, for `legato tenants list`. */
export class ProblemTable {
  constructor(private readonly database: Database) {}

  /** Replaces all that this node has reported. */
  report(node: string, causes: ReadonlyMap<string, string>): Promise<void> {
    return this.database.transaction(async (sql) => {
      await sql.run("DELETE FROM legato_problems WHERE node = ? OR expires_at <= ?", node, Date.now());
      const insert = "INSERT INTO legato_problems (tenant, node, cause, expires_at) VALUES (?, ?, ?, ?)";
      for (const [tenant, cause] of causes) await sql.run(insert, tenant, node, cause, Date.now() + BELIEVED_MS);
    });
  }

  list(): Promise<TenantProblem[]> {
    const select = "SELECT tenant, node, cause FROM legato_problems WHERE expires_at > ? ORDER BY tenant, node";
    return this.database.all(select, Date.now());
  }
}
