import { LegatoError } from "../../core/errors.ts";
import { listOf, plural } from "../../core/text.ts";
import * as decisions from "../../server/catalogue/decisions.ts";
import {
  type CatalogueQuery,
  cataloguePage,
  type ToolState,
  type ToolVersion,
  toolHistory,
} from "../../server/catalogue/reports.ts";
import type { CatalogueTable } from "../../server/control/catalogue.ts";
import { Refusal } from "../../server/refusal.ts";
import { shellWord } from "../../system/shell-word.ts";
import { type Host, screensOf } from "../host.ts";
import type { StoreFlags } from "../place.ts";
import { operator, withControl } from "../server-storage.ts";
import { tenantNamed } from "./tenants.ts";

interface CatalogueFlags extends StoreFlags, Pick<CatalogueQuery, "state"> {
  tenant: string;
  id?: string;
  reinstate?: boolean;
}

const STATES: Record<ToolState, string> = {
  pending: "awaits review",
  withdrawn: "withdrawn",
  approved: "approved",
  unlisted: "no longer listed",
};

export function list(host: Host, flags: CatalogueFlags): Promise<number> {
  const { out } = screensOf(host);
  return withCatalogue(host, flags, async (table) => {
    const page = await cataloguePage(table, flags.tenant, { state: flags.state });
    const rows = page.tools.map(({ name, state, version }) => [
      name,
      STATES[state],
      version.risk ?? "-",
      sourceOf(version),
    ]);
    if (flags.json) out.json(page);
    else if (rows.length > 0) out.table([["TOOL", "STATE", "RISK", "SOURCE"], ...rows]);
    else if (Object.values(page.counts).some(Boolean)) out.line("No tool is in that state.");
    else out.line(`No server has listed a tool for ${flags.tenant} yet. Start a run, or open the console's catalogue.`);
  });
}

export function show(host: Host, tool: string, flags: CatalogueFlags): Promise<number> {
  const { out } = screensOf(host);
  return withCatalogue(host, flags, async (table) => {
    const history = await toolHistory(table, flags.tenant, tool);
    if (flags.json) return out.json(history);
    for (const [index, version] of history.versions.entries()) {
      const { id, state, isListed, decision, difference, definition } = version;
      const standing = `${STATES[state]}${decision ? ` by ${decision.by}` : ""}${isListed ? "" : `, ${STATES.unlisted}`}`;
      if (index > 0) out.line("");
      out.line(`${id} ${standing}`, "bold");
      if (!isListed) continue;
      if (state === "pending" && difference) out.diff(difference);
      else out.line(definition.trimEnd());
      if (state === "pending")
        out.line(`To approve it: legato catalogue approve --tenant ${shellWord(flags.tenant)} ${id}`);
    }
    if (history.older > 0) out.line(`… and ${plural(history.older, "more version")}.`);
  });
}

export function approve(host: Host, versions: string[], flags: CatalogueFlags): Promise<number> {
  for (const id of versions) checkId(id);
  return withCatalogue(host, flags, async (table) => {
    const decided = await decisions.approve(table, flags.tenant, { versions, reinstate: flags.reinstate }, operator());
    const names = listOf(decided.changed.map(({ tool }) => tool));
    report(host, flags, decided, names ? `Approved ${names} for ${flags.tenant}.` : "That was approved already.");
  });
}

export function withdraw(host: Host, tool: string, flags: CatalogueFlags): Promise<number> {
  if (flags.id !== undefined) checkId(flags.id);
  return withCatalogue(host, flags, async (table) => {
    const decided = await decisions.withdraw(table, flags.tenant, { tool, version: flags.id }, operator());
    const done = `Withdrew ${plural(decided.changed.length, "version")} of ${tool}. A call that is already running may finish.`;
    report(host, flags, decided, decided.changed.length > 0 ? done : "That was withdrawn already.");
  });
}

function withCatalogue(host: Host, flags: CatalogueFlags, work: (table: CatalogueTable) => Promise<void>) {
  return withControl(host, flags, async (control) => {
    await tenantNamed(control, flags.tenant);
    await work(control.catalogue).catch((error) => {
      throw error instanceof Refusal ? new LegatoError("usage", error.message) : error;
    });
    return 0;
  });
}

function checkId(id: string): void {
  if (!decisions.VERSION_ID.test(id))
    throw new LegatoError("usage", `Give ${decisions.VERSION_ID_RULE}, which \`legato catalogue show <tool>\` prints.`);
}

function sourceOf({ source: { kind, name, version } }: ToolVersion): string {
  return [kind, name, version ?? []].flat().join(" ");
}

function report(host: Host, flags: CatalogueFlags, decided: decisions.ToolsDecided, line: string): void {
  const { out } = screensOf(host);
  if (flags.json) out.json(decided);
  else out.line(line);
}
