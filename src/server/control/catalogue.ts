import type { Author } from "../../core/admin-log.ts";
import type { Risk } from "../../core/tool.ts";
import { appendToAdminLog } from "../../store/admin-log.ts";
import type { Database } from "../../store/database.ts";
import { insertRows, type Sql, type Transaction } from "../../store/driver.ts";
import { Refusal } from "../refusal.ts";
import { THE_SERVER } from "./on-record.ts";

/** So that a record of the admin log stays small, however many tools one decision covers. */
const VERSIONS_PER_RECORD = 100;
/** How many undecided versions a source keeps beside those of a partial listing. The oldest go first. */
const MOST_OTHERS_PENDING = 5000;

export type ReviewState = "pending" | "approved" | "withdrawn";

/** What a list shows of a version. Its text is the publisher's. */
export interface VersionSummary {
  /** `origin`, `version` and `integrity` are known for an entry of a lock. */
  source: {
    kind: "pack" | "mcp" | "registry" | "openapi";
    name: string;
    origin?: string;
    version?: string;
    integrity?: string;
  };
  /** What a pack calls this version of its tool. */
  label?: string;
  /** Absent for a server's instructions, which are reviewed as a tool is. */
  risk?: Risk;
  /** Its start, on one line. */
  description: string;
}

/** One exact version of a tool, as a node has found it. */
export interface FoundVersion {
  /** The SHA-256 of all that is reviewed. */
  id: string;
  tool: string;
  /** The same without what the tenant's settings add, such as an MCP tool's risk. */
  published: string;
  summary: VersionSummary;
  /** All that is reviewed, as text for people. It is made only for a version that has to be stored. */
  text(): string;
}

export interface StoredVersion extends Omit<FoundVersion, "text"> {
  source: string;
  state: ReviewState;
  /** Its source listed it when a node last looked. */
  isListed: boolean;
  seenAt: number;
  decision?: { by: string; at: number };
}

export interface SourceListing {
  source: string;
  versions: FoundVersion[];
  /** The source may list other versions too, to another user or another node. Those stay listed. */
  isPartial?: boolean;
  /** Whether a version that is new to the catalogue needs no admin. `earlier` are the other versions of its tool. */
  passes(version: FoundVersion, known: { earlier: StoredVersion[]; isFirstListing: boolean }): boolean;
}

interface Row extends Pick<StoredVersion, "id" | "tool" | "source" | "state" | "published"> {
  listed: number;
  summary: string;
  seen_at: number;
  decision: string | null;
}

/** Every version of a tool that a tenant's sources have listed, and what has been decided about it. */
export class CatalogueTable {
  constructor(private readonly database: Database) {}

  /** It grows with every change to the tenant's catalogue, so a node reads the versions again only when it has to. */
  async revision(tenant: string): Promise<number> {
    const select = "SELECT max(revision) AS revision FROM legato_tool_sources WHERE tenant = ?";
    return (await this.database.all<{ revision: number | null }>(select, tenant))[0]?.revision ?? 0;
  }

  async stateOf(tenant: string, id: string): Promise<ReviewState | undefined> {
    const select = "SELECT state FROM legato_tool_versions WHERE tenant = ? AND id = ?";
    return (await this.database.all<Pick<Row, "state">>(select, tenant, id))[0]?.state;
  }

  /** The newest first. */
  versions(tenant: string, only?: { tool: string } | { source: string }): Promise<StoredVersion[]> {
    return versionsOf(this.database, tenant, only);
  }

  async textOf(tenant: string, id: string): Promise<string> {
    const select = "SELECT definition FROM legato_tool_versions WHERE tenant = ? AND id = ?";
    const [row] = await this.database.all<{ definition: string }>(select, tenant, id);
    return row ? JSON.parse(row.definition) : "";
  }

  /**
   * Notes what a source lists. Of the versions that this replaces, those that nobody decided on are dropped, so that a
   * server which keeps changing a tool cannot fill the table.
   */
  record(tenant: string, { source, versions, isPartial, passes }: SourceListing): Promise<void> {
    return this.change(tenant, async (sql, stored) => {
      const insert =
        "INSERT INTO legato_tool_sources (tenant, source, revision) VALUES (?, ?, 0) ON CONFLICT DO NOTHING";
      const isFirstListing = (await sql.run(insert, tenant, source)) > 0;
      const [known, listed] = [idsOf(stored), idsOf(versions)];
      const added = versions.filter(({ id }) => !known.has(id));
      const back = stored.filter(({ id, isListed }) => !isListed && listed.has(id));
      const others = stored.filter((one) => one.source === source && one.isListed && !listed.has(one.id));
      const gone = isPartial ? others.filter(({ state }) => state === "pending").slice(MOST_OTHERS_PENDING) : others;
      const ofTool = byTool(stored);
      const passed = added.filter((one) => passes(one, { earlier: ofTool.get(one.tool) ?? [], isFirstListing }));

      // As JSON, since PostgreSQL stores no NUL character.
      const now = Date.now();
      const rows = added.map(({ id, tool, published, summary, text }) => [
        ...[tenant, id, tool, source, "pending", 1, published, now],
        ...[JSON.stringify(summary), JSON.stringify(text())],
      ]);
      const columns = "tenant, id, tool, source, state, listed, published, seen_at, summary, definition";
      await insertRows(sql, `legato_tool_versions (${columns})`, rows);
      await runOn(sql, tenant, back, "UPDATE legato_tool_versions SET listed = 1");
      await unlist(sql, tenant, gone);
      await decide(sql, tenant, passed, "approved", THE_SERVER);
      return added.length + back.length + gone.length > 0;
    });
  }

  /** Notes that the tenant's settings name no other sources than these. */
  keepOnly(tenant: string, sources: string[]): Promise<void> {
    return this.change(tenant, async (sql, stored) => {
      const gone = stored.filter(({ source, isListed }) => isListed && !sources.includes(source));
      await unlist(sql, tenant, gone);
      return gone.length > 0;
    });
  }

  /** Decides on the versions that `pick` gives, and gives those that changed. Nothing else changes while it looks. */
  async decide(
    tenant: string,
    state: "approved" | "withdrawn",
    pick: (stored: StoredVersion[]) => StoredVersion[] | Refusal,
    author: Author,
  ): Promise<StoredVersion[]> {
    let outcome: StoredVersion[] | Refusal = [];
    await this.change(tenant, async (sql, stored) => {
      outcome = pick(stored);
      if (outcome instanceof Refusal) return false;
      outcome = outcome.filter((version) => version.state !== state);
      await decide(sql, tenant, outcome, state, author);
      return outcome.length > 0;
    });
    // Thrown inside the transaction, it would be taken for the database's failure.
    if (outcome instanceof Refusal) throw outcome;
    return outcome;
  }

  /** `work` says whether it changed anything. */
  private change(tenant: string, work: (sql: Transaction, stored: StoredVersion[]) => Promise<boolean>) {
    return this.database.transaction(async (sql) => {
      await sql.lock(`catalogue ${tenant}`, "exclusive");
      if (await work(sql, await versionsOf(sql, tenant)))
        await sql.run("UPDATE legato_tool_sources SET revision = revision + 1 WHERE tenant = ?", tenant);
    });
  }
}

export function byTool(versions: StoredVersion[]): Map<string, StoredVersion[]> {
  const groups = new Map<string, StoredVersion[]>();
  for (const version of versions) if (!groups.get(version.tool)?.push(version)) groups.set(version.tool, [version]);
  return groups;
}

async function versionsOf(sql: Sql, tenant: string, only: { tool?: string; source?: string } = {}) {
  const conditions = Object.entries({ tenant, ...only });
  const rows = await sql.all<Row>(
    `SELECT id, tool, source, state, listed, published, seen_at, summary, decision FROM legato_tool_versions
     WHERE ${conditions.map(([column]) => `${column} = ?`).join(" AND ")} ORDER BY seen_at DESC, id`,
    ...conditions.map(([, value]) => value),
  );
  return rows.map(
    ({ listed, seen_at, summary, decision, ...row }): StoredVersion => ({
      ...row,
      isListed: listed === 1,
      seenAt: seen_at,
      summary: JSON.parse(summary),
      decision: decision === null ? undefined : JSON.parse(decision),
    }),
  );
}

async function unlist(sql: Transaction, tenant: string, versions: StoredVersion[]): Promise<void> {
  await runOn(sql, tenant, versions, "UPDATE legato_tool_versions SET listed = 0");
  const undecided = versions.filter(({ state }) => state === "pending");
  await runOn(sql, tenant, undecided, "DELETE FROM legato_tool_versions");
}

async function decide(
  sql: Transaction,
  tenant: string,
  versions: { id: string; tool: string }[],
  state: "approved" | "withdrawn",
  author: Author,
): Promise<void> {
  const at = Date.now();
  const decision = JSON.stringify({ by: author.by, at });
  await runOn(sql, tenant, versions, "UPDATE legato_tool_versions SET state = ?, decision = ?", state, decision);
  for (let start = 0; start < versions.length; start += VERSIONS_PER_RECORD) {
    const tools = versions.slice(start, start + VERSIONS_PER_RECORD).map(({ tool, id }) => ({ tool, version: id }));
    await appendToAdminLog(sql, tenant, { type: `tools.${state}`, facts: { tools }, ...author }, at);
  }
}

/** Runs a statement on the rows of these versions. */
async function runOn(sql: Transaction, tenant: string, versions: { id: string }[], start: string, ...values: string[]) {
  if (versions.length === 0) return;
  const statement = `${start} WHERE tenant = ? AND id IN (SELECT value FROM ${sql.dialect.jsonStrings})`;
  await sql.run(statement, ...values, tenant, JSON.stringify([...idsOf(versions)]));
}

const idsOf = (versions: { id: string }[]) => new Set(versions.map(({ id }) => id));
