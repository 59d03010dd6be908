import { diffText } from "../../workspace/describe.ts";
import { byTool, type CatalogueTable, type StoredVersion, type VersionSummary } from "../control/catalogue.ts";
import { noSuchTool } from "./decisions.ts";

/** In the order of a list. `unlisted`: no source lists the tool any more. */
export const TOOL_STATES = ["pending", "withdrawn", "approved", "unlisted"] as const;
export type ToolState = (typeof TOOL_STATES)[number];

const MOST_VERSIONS_SHOWN = 20;

export interface ToolVersion
  extends VersionSummary,
    Pick<StoredVersion, "id" | "state" | "isListed" | "seenAt" | "decision"> {}

export interface CatalogueTool {
  name: string;
  state: ToolState;
  /** The version that gives it its state. */
  version: ToolVersion;
  /** How many the catalogue holds. */
  versions: number;
}

export interface CatalogueQuery {
  /** Words that must all be in its name, its source's name, or the start of its description. */
  text?: string;
  state?: ToolState;
  limit?: number;
  offset?: number;
}

export interface CataloguePage {
  tools: CatalogueTool[];
  /** How many match the query. */
  total: number;
  /** Of the whole catalogue. */
  counts: Record<ToolState, number>;
}

export interface ToolHistory extends Omit<CatalogueTool, "version" | "versions"> {
  /** Those that wait, those that are listed, then the others. `difference` is a unified diff from the version `since`. */
  versions: (ToolVersion & { definition: string; since?: string; difference?: string })[];
  /** How many more are not shown. */
  older: number;
}

/** What awaits review comes first, and the rest goes by name. */
export async function cataloguePage(table: CatalogueTable, tenant: string, query: CatalogueQuery) {
  const { text = "", state, limit = Infinity, offset = 0 } = query;
  const all = [...byTool(await table.versions(tenant)).values()].flatMap(toolOf);
  const words = text.toLowerCase().split(/\s+/);
  const matches = ({ name, version: { source, description } }: CatalogueTool) => {
    const searched = `${name} ${source.name} ${description}`.toLowerCase();
    return words.every((word) => searched.includes(word));
  };
  const found = all.filter((tool) => (state === undefined || tool.state === state) && matches(tool));
  found.sort((a, b) => TOOL_STATES.indexOf(a.state) - TOOL_STATES.indexOf(b.state) || (a.name < b.name ? -1 : 1));
  const counts = { pending: 0, withdrawn: 0, approved: 0, unlisted: 0 };
  for (const tool of all) counts[tool.state]++;
  return { tools: found.slice(offset, offset + limit), total: found.length, counts } satisfies CataloguePage;
}

export async function toolHistory(table: CatalogueTable, tenant: string, name: string): Promise<ToolHistory> {
  const stored = await table.versions(tenant, { tool: name });
  const [tool] = toolOf(stored);
  if (!tool) throw noSuchTool(name);
  const rankOf = ({ state, isListed }: StoredVersion) => (state === "pending" ? 0 : isListed ? 1 : 2);
  const versions: ToolHistory["versions"] = [];
  for (const version of stored.toSorted((a, b) => rankOf(a) - rankOf(b)).slice(0, MOST_VERSIONS_SHOWN)) {
    const definition = await table.textOf(tenant, version.id);
    const base = baseOf(version, stored);
    const difference = base && diffText(await table.textOf(tenant, base.id), definition).join("\n");
    versions.push({ ...shown(version), definition, since: base?.id, difference });
  }
  return { name, state: tool.state, versions, older: stored.length - versions.length };
}

/** Nothing for no versions. */
function toolOf(versions: StoredVersion[]): CatalogueTool[] {
  const listed = (state: ToolState) => versions.find((version) => version.isListed && version.state === state);
  const version = listed("pending") ?? listed("approved") ?? listed("withdrawn") ?? versions[0];
  if (!version) return [];
  const state = version.isListed ? version.state : "unlisted";
  return [{ name: version.tool, state, version: shown(version), versions: versions.length }];
}

/** The last approved version before it. A difference from any other would leave out text that nobody has approved. */
function baseOf(version: StoredVersion, all: StoredVersion[]): StoredVersion | undefined {
  return all.find(({ state, seenAt }) => state === "approved" && seenAt < version.seenAt);
}

function shown({ id, state, isListed, seenAt, decision, summary }: StoredVersion): ToolVersion {
  return { id, state, isListed, seenAt, decision, ...summary };
}
