import type { Saving } from "../../core/journal/savings.ts";
import { listOf, plural } from "../../core/text.ts";
import { prefixOf } from "../../tools/mcp/names.ts";
import { moreToolsOf } from "../drive.ts";
import { localUser } from "../place.ts";
import { savingsLine, spendLine } from "../spend-lines.ts";
import type { Supplier } from "../tool-sources.ts";
import { asData } from "../tools/review.ts";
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

/** A chat does not follow what `legato tools` or `legato trust` does in another terminal, so it says what it missed. */
function noteChangedTools({ ui, conversation }: App): void {
  const { settings, loaded, moreTools } = conversation.wired;
  const statesOf = (suppliers: Supplier[] = []) =>
    new Map(suppliers.map(({ name, entry, confinement }) => [name, JSON.stringify([entry, confinement])]));
  const before = statesOf(moreTools?.locked);
  const now = statesOf(moreToolsOf(ui.host, { workspace: conversation.root, settings, loaded })?.locked);
  const changed = [...new Set([...before.keys(), ...now.keys()])].filter((name) => before.get(name) !== now.get(name));
  if (changed.length === 0) return;
  const remedy = "It keeps the tools that it had, until you quit and come back with `legato -c`.";
  ui.view.note(`Added, changed or removed since this chat started: ${listOf(changed)}. ${remedy}`, "yellow");
}

export async function showTools(app: App): Promise<void> {
  const { ui, conversation } = app;
  const { mcpConfig, tools: packs = [] } = conversation.wired.settings;
  ui.view.block();
  const { everyTool, setUp } = await import("../commands/tools-inventory.ts");
  const { tools, problems } = await everyTool(ui.host, setUp(ui.host, { dir: conversation.root, mcpConfig }));
  // Fewer columns than `legato tools list`, whose rows would wrap once there is an MCP server.
  const rows = tools.map(({ name, source, definition, held = "" }) => [asData(name), source, definition.risk, held]);
  ui.screen.table([["Tool", "Source", "Risk", "Held"], ...rows]);
  for (const problem of problems) ui.view.note(problem, "yellow");
  for (const command of new Set(tools.flatMap(({ held, acceptCommand }) => (held && acceptCommand) || [])))
    ui.view.note(`\`legato tools show <name>\` shows why a tool is held, and \`${command}\` accepts it.`, "dim");
  if (packs.length > 0) ui.view.note(`And those of ${packs.join(", ")}, from --tools.`, "dim");
  noteChangedTools(app);
}

/** `/mcp`: asks the servers that the runs use, and starts no second copy of any. */
export async function showServers(app: App, signal: AbortSignal): Promise<void> {
  const { ui, conversation } = app;
  const { view, theme, display } = ui;
  const { runtime, moreTools } = conversation.wired;
  const { locked = [], warnings = [] } = moreTools ?? {};
  const servers = locked.filter(({ kind }) => kind === "mcp" || kind === "registry");
  for (const warning of warnings) view.note(warning, "yellow");
  noteChangedTools(app);
  if (servers.length === 0)
    return view.note("No MCP server is in use. Find one with `legato tools search`, or name it in .mcp.json.", "dim");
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
