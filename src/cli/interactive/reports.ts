import type { Saving } from "../../core/journal/savings.ts";
import { listOf, plural } from "../../core/text.ts";
import { prefixOf } from "../../tools/mcp/names.ts";
import { localUser } from "../place.ts";
import { savingsLine, spendLine } from "../spend-lines.ts";
import { suppliersOf } from "../tool-sources.ts";
import type { App } from "./app.ts";
import { MARGIN } from "./theme.ts";

export async function showCost({ ui, conversation }: App): Promise<void> {
  const trace = await conversation.trace();
  if (!trace || trace.totals.rounds === 0) return ui.view.note("Nothing has been spent yet.", "dim");
  const { session, runs, totals } = trace;
  const counts = [plural(runs.length, "run"), plural(totals.rounds, "request"), plural(totals.calls, "call")];
  const sum = (baseline: "oneCallARound" | "batched") => {
    const all = runs.flatMap(({ saved }) => saved?.[baseline] ?? []);
    const total = (part: keyof Saving) => all.reduce((amount, saving) => amount + (saving[part] ?? 0), 0);
    return { requests: total("requests"), inputTokens: total("inputTokens"), cost: total("cost") };
  };
  const lines = [
    `Session ${session}: ${counts.join(", ")}.`,
    `${spendLine({ usage: totals.usage, cost: totals.cost ?? undefined })}.`,
    totals.unpricedRequests > 0 && `${plural(totals.unpricedRequests, "request")} had no price.`,
    savingsLine({ estimated: true, oneCallARound: sum("oneCallARound"), batched: sum("batched") }),
  ];
  ui.view.note(lines.filter(Boolean).join("\n"));
}

export async function showTools({ ui, conversation }: App): Promise<void> {
  const { mcpConfig, tools: packs = [] } = conversation.wired.settings;
  ui.view.block();
  await (await import("../commands/tools.ts")).list(ui.host, { dir: conversation.root, mcpConfig });
  if (packs.length > 0) ui.view.note(`And those of ${packs.join(", ")}, from --tools.`, "dim");
}

/** `/mcp`: asks the servers that the runs use, and starts no second copy of any. */
export async function showServers({ ui, conversation }: App, signal: AbortSignal): Promise<void> {
  const { view, theme, display } = ui;
  const { settings, loaded, runtime } = conversation.wired;
  const configuration = { workspace: conversation.root, loaded, mcpConfigs: settings.mcpConfig ?? [] };
  const { suppliers, warnings } = suppliersOf(ui.host, configuration);
  const servers = suppliers.filter(({ kind }) => kind === "mcp" || kind === "registry");
  for (const warning of warnings) view.note(warning, "yellow");
  if (servers.length === 0)
    return view.note("No MCP server is in use. Name some in .mcp.json, or with --mcp-config.", "dim");
  view.activity = "Asking the servers";
  const { all, problems } = await runtime.calls.listTools(localUser(), signal);
  if (signal.aborted) return;
  // A server's problem is reported once, and a run may have done that already.
  const hint = problems.length > 0 ? "" : "; /tools says why";
  const lines = servers.flatMap(({ name, confinement }) => {
    const prefix = prefixOf(name);
    const tools = all.flatMap((tool) => (tool.name.startsWith(prefix) ? tool.name.slice(prefix.length) : []));
    const shown = { tool: name, target: confinement ? "stdio" : "http" };
    const below = (text: string) =>
      theme.paragraph(text, display.width - MARGIN.length, "dim").map((line) => MARGIN + line);
    const sandbox = confinement ? below(confinement) : [];
    if (tools.length === 0)
      return [view.look.call("✗", "red", { ...shown, detail: `gives no tools${hint}` }), ...sandbox];
    return [
      view.look.call("✓", "green", { ...shown, detail: `connected, ${plural(tools.length, "tool")}` }),
      ...below(listOf(tools)),
      ...sandbox,
    ];
  });
  view.block(lines);
  for (const problem of problems) view.note(problem, "yellow");
}

/** `/copy`: the last answer, as the model wrote it. */
export async function copyAnswer({ ui, conversation, masked }: App): Promise<void> {
  const answer = (await conversation.trace())?.runs.findLast((run) => run.answer?.trim())?.answer;
  if (!answer) return ui.view.note("There is no answer to copy yet.", "dim");
  ui.copy(masked(answer));
  ui.view.note("Sent the last answer to the terminal's clipboard.", "dim");
}
