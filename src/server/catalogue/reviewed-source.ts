import type { Secrets } from "../../core/secrets.ts";
import { listOf } from "../../core/text.ts";
import { catalogueWords } from "../../core/wording/catalogue.ts";
import type { AnyToolDefinition, SourceInstructions } from "../../tools/define-tool.ts";
import { standingsOf, textOf } from "../../tools/packs/hold.ts";
import type { TracedSource } from "../../tools/provenance.ts";
import type { ReviewedListing } from "../../tools/registry.ts";
import type { CatalogueTable, FoundVersion, ReviewState, SourceListing, StoredVersion } from "../control/catalogue.ts";
import { sourceKeyOf, versionsFrom } from "./versions.ts";

/** With `all`, no version is approved unless an admin does it. */
export const TOOL_REVIEWS = ["changes", "all"] as const;
export type ToolReview = (typeof TOOL_REVIEWS)[number];

interface Reviewer {
  table: CatalogueTable;
  tenant: string;
  review?: ToolReview;
  secrets: Secrets;
}

/** One listing of a source, which is recorded once however many runs get it. */
interface Found {
  tools: Map<AnyToolDefinition, FoundVersion>;
  passages: SourceInstructions[];
  instructions?: FoundVersion;
  listing: SourceListing;
  recorded: Promise<void>;
  decisions?: { revision: number; states: Map<string, ReviewState> };
}

/** A source of which only approved versions are offered. It asks the store each time, so a decision holds on every node. */
export function reviewedSource(source: TracedSource, reviewer: Reviewer): TracedSource {
  const { table, tenant, secrets } = reviewer;
  const { provenance } = source;
  const key = sourceKeyOf(provenance);
  const versionOf = versionsFrom(provenance, secrets);
  let latest: Found | undefined;

  function find(definitions: AnyToolDefinition[], passages: SourceInstructions[]): Found {
    const isKnown = (tool: AnyToolDefinition) => latest?.tools.has(tool);
    const isSame = latest?.tools.size === definitions.length && definitions.every(isKnown);
    if (latest && isSame && JSON.stringify(passages) === JSON.stringify(latest.passages)) return latest;
    const tools = new Map(definitions.map((tool) => [tool, latest?.tools.get(tool) ?? versionOf.ofTool(tool)]));
    const text = textOf(passages);
    const instructions = passages.length > 0 ? versionOf.ofInstructions(text) : undefined;
    const versions = [...tools.values(), ...(instructions ? [instructions] : [])];
    const held = new Set(heldByCommandLine(source, definitions).map((tool) => tools.get(tool)));
    if (source.baseline && source.baseline.instructionsFor(text) !== text) held.add(instructions);
    const listing: SourceListing = {
      source: key,
      versions,
      isPartial: source.isPerUser,
      passes: (version, known) =>
        reviewer.review !== "all" && needsNoAdmin(source, version, { ...known, isHeld: held.has(version) }),
    };
    const recorded = table.record(tenant, listing).catch((error) => {
      latest = undefined;
      throw error;
    });
    latest = { tools, passages, instructions, listing, recorded };
    return latest;
  }

  async function statesOf(found: Found): Promise<Map<string, ReviewState>> {
    await found.recorded;
    const revision = await table.revision(tenant);
    if (found.decisions?.revision === revision) return found.decisions.states;
    const stored = await table.versions(tenant, { source: key });
    // Another node's listing may have replaced this one. A version that is held back here must stay in the admins' list.
    const shown = new Set(stored.flatMap(({ id, state, isListed }) => (isListed || state === "approved" ? id : [])));
    const lost = found.listing.versions.filter(({ id }) => !shown.has(id));
    if (lost.length > 0 && found === latest)
      await table.record(tenant, { ...found.listing, versions: lost, isPartial: true });
    found.decisions = { revision, states: new Map(stored.map(({ id, state }) => [id, state])) };
    return found.decisions.states;
  }

  return {
    ...source,
    async list(signal): Promise<ReviewedListing> {
      const { tools, problems, missing, instructions = [] } = await source.list(signal);
      // A source that has not answered must not be remembered as one without tools.
      if (tools.length === 0 && (signal.aborted || missing?.length || source.isPerUser))
        return { tools, problems, missing };
      const found = find(tools, instructions);
      const states = await statesOf(found);
      const stateOf = (version?: FoundVersion) => states.get(version?.id ?? "") ?? "pending";
      const isOffered = (tool: AnyToolDefinition) => stateOf(found.tools.get(tool)) === "approved";
      const offered = new Set(tools.filter(isOffered).map(({ name }) => name));
      const pending = found.listing.versions.filter((version) => stateOf(version) === "pending");
      const warning = `Left out until an admin approves them in the catalogue: ${listOf(pending.map(({ tool }) => tool))}.`;
      return {
        // The others stay known, so that a call is denied on the record, unless they would hide an approved version.
        tools: tools.filter((tool) => isOffered(tool) || !offered.has(tool.name)),
        problems: pending.length > 0 ? [...problems, warning] : problems,
        missing,
        instructions: offered.size > 0 && stateOf(found.instructions) === "approved" ? instructions : [],
        review: {
          isOffered,
          async whyWithheld(tool) {
            const state = (await table.stateOf(tenant, found.tools.get(tool)?.id ?? "")) ?? "pending";
            return state === "approved" ? undefined : catalogueWords[state](tool.name);
          },
        },
      };
    },
  };
}

/**
 * What the operator has chosen needs no admin: their own packs, an MCP server as it stood when they named it, and their
 * settings for its tools. What a publisher changes afterwards always does.
 */
function needsNoAdmin(
  { provenance, isVouchedFor }: TracedSource,
  version: FoundVersion,
  { earlier, isFirstListing, isHeld }: { earlier: StoredVersion[]; isFirstListing: boolean; isHeld: boolean },
): boolean {
  // Otherwise a new release, or a new name for its source, would undo a withdrawal.
  if (earlier.some(({ state }) => state === "withdrawn")) return false;
  if (!isHeld && (isVouchedFor || (provenance.kind === "mcp" && isFirstListing))) return true;
  const isServer = provenance.kind === "mcp" || provenance.kind === "registry";
  return isServer && earlier.some(({ state, published }) => state === "approved" && published === version.published);
}

/** The tools that differ from what the command line has recorded of the source. */
function heldByCommandLine({ provenance, baseline }: TracedSource, tools: AnyToolDefinition[]): AnyToolDefinition[] {
  const standings = baseline ? standingsOf(provenance, tools, baseline.toolsFor(tools)) : [];
  return standings.flatMap(({ held, tool }) => (held ? tool : []));
}
