import type { Author } from "../../core/admin-log.ts";
import { oneLine } from "../../core/text.ts";
import type { CatalogueTable, StoredVersion } from "../control/catalogue.ts";
import { Refusal } from "../refusal.ts";

export const VERSION_ID = /^[0-9a-f]{64}$/;
export const VERSION_ID_RULE = "the 64 hexadecimal digits of a version's id";
export const MOST_VERSIONS_AT_ONCE = 1000;

interface Approving {
  /** The ids of the versions that were reviewed. */
  versions: string[];
  /** Lets versions that were withdrawn be approved again. */
  reinstate?: boolean;
}

interface Withdrawing {
  tool: string;
  /** The id of one version. By default, all that the tool has. */
  version?: string;
}

/** The versions whose state a decision has changed. */
export interface ToolsDecided {
  changed: { tool: string; version: string }[];
}

/** An id names exactly what was reviewed, so the approval can cover nothing else. It takes all of them, or none. */
export async function approve(table: CatalogueTable, tenant: string, wanted: Approving, author: Author) {
  const refused = (cause: string) => new Refusal("stale-preview", `Nothing was approved, since ${cause}`);
  const pick = (stored: StoredVersion[]) => {
    const ids = new Set(wanted.versions);
    const picked = stored.filter(({ id, isListed }) => isListed && ids.delete(id));
    const [stale] = ids;
    if (stale) return refused(`no source lists version ${stale.slice(0, 12)} now. Review the tool as it stands.`);
    const withdrawn = picked.find(({ state }) => state === "withdrawn");
    if (!withdrawn || wanted.reinstate) return picked;
    return refused(`${withdrawn.decision?.by} has withdrawn ${withdrawn.tool}. To overrule that, reinstate it.`);
  };
  return decided(await table.decide(tenant, "approved", pick, author));
}

export async function withdraw(table: CatalogueTable, tenant: string, { tool, version }: Withdrawing, author: Author) {
  const pick = (stored: StoredVersion[]) => {
    const all = stored.filter((one) => one.tool === tool);
    if (all.length === 0) return noSuchTool(tool);
    const picked = all.filter(({ id }) => version === undefined || id === version);
    if (picked.length > 0) return picked;
    return new Refusal(
      "not-found",
      `${tool} has no such version now. Leave the version out to withdraw all that it has.`,
    );
  };
  return decided(await table.decide(tenant, "withdrawn", pick, author));
}

export function noSuchTool(tool: string): Refusal {
  const remedy = "Check its name. A built-in tool, or all that match a pattern, can be stopped instead.";
  return new Refusal("not-found", `The catalogue has no tool ${JSON.stringify(oneLine(tool, 80))}. ${remedy}`);
}

function decided(versions: StoredVersion[]): ToolsDecided {
  return { changed: versions.map(({ tool, id }) => ({ tool, version: id })) };
}
