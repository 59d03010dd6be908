import { LegatoError } from "../../core/errors.ts";
import { suggestion } from "../../core/suggestion.ts";
import { plural } from "../../core/text.ts";
import { definitionText, differenceOf, textDifference } from "../../tools/packs/definition.ts";
import { labelOf, standingsOf, textOf } from "../../tools/packs/hold.ts";
import { packName, packSource } from "../../tools/packs/load.ts";
import type { Origin } from "../../tools/packs/lock.ts";
import { EXIT_CODES } from "../drive.ts";
import { type Host, screensOf } from "../host.ts";
import {
  builtInTools,
  type Entry,
  entryOf,
  everyTool,
  listed,
  setUp,
  supplierNamed,
  type ToolsFlags,
} from "./tools-inventory.ts";

export async function list(host: Host, flags: ToolsFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const found = await everyTool(host, setUp(host, flags));
  if (!found) return EXIT_CODES.cancelled;
  const { entries, problems } = found;
  for (const problem of problems) err.line(`legato: ${problem}`);
  if (flags.json) {
    out.json({ tools: entries.map(summaryOf), problems });
    return 0;
  }
  showTable(host, entries);
  for (const command of new Set(entries.flatMap(({ held, acceptCommand }) => (held ? acceptCommand : [])))) {
    out.line(`\`legato tools show <name>\` shows why a tool is held, and \`${command}\` accepts it.`);
  }
  return 0;
}

export async function show(host: Host, name: string, flags: ToolsFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const found = await everyTool(host, setUp(host, flags));
  if (!found) return EXIT_CODES.cancelled;
  for (const problem of found.problems) err.line(`legato: ${problem}`);
  const entry = found.entries.find((tool) => [tool.name, `${tool.name}@${tool.version}`].includes(name));
  if (!entry) {
    const near = suggestion(
      name,
      found.entries.map((tool) => tool.name),
    );
    const remedy = near.startsWith("Did you mean") ? near : "`legato tools list` shows them all.";
    throw new LegatoError("usage", `No tool is named ${name}. ${remedy}`);
  }
  const { definition, accepted, held, acceptCommand } = entry;
  const difference = held && differenceOf(accepted, definition);
  if (flags.json) {
    out.json({ ...summaryOf(entry), definition, accepted, difference });
    return 0;
  }
  out.line(`${entry.name}@${entry.version}, ${sourceOf(entry)}`, "bold");
  out.write(definitionText(definition));
  if (held) out.line(`Held (${held}). \`${acceptCommand}\` accepts it.`, "yellow");
  if (accepted && difference) out.diff(difference);
  return 0;
}

export async function add(host: Host, target: string, flags: ToolsFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const setup = setUp(host, flags);
  const { root, lock } = setup;
  const name = packName(target, root);
  const supplier = supplierNamed(setup, target) ?? { kind: "pack" as const, name, source: packSource(name, root) };
  const [listing] = (await listed(host, [supplier])) ?? [];
  if (!listing) return EXIT_CODES.cancelled;

  const builtIn = new Set(builtInTools(host, setup).map((tool) => tool.name));
  const tools = listing.tools.filter((tool) => !builtIn.has(tool.name));
  const clashes = listing.tools.filter((tool) => builtIn.has(tool.name));
  const problems = [
    ...listing.problems,
    ...clashes.map((tool) => `${tool.name} is a built-in tool's name. Rename yours.`),
  ];
  if (tools.length === 0) {
    // An untrusted project's server is not among the suppliers, and its name was taken for a package's.
    for (const warning of setup.warnings) err.line(`legato: ${warning}`);
    throw new LegatoError("usage", problems.join(" ") || `The ${labelOf(supplier)} has no tools.`);
  }
  for (const problem of problems) err.line(`legato: ${problem}`);

  const before = lock.read(supplier);
  const standings = standingsOf(supplier, tools, before ?? []);
  const instructions = textOf(listing.instructions);
  const known = lock.instructionsOf(supplier) ?? instructions;
  lock.accept(
    supplier,
    standings.map(({ name, version, hash, definition }) => ({ name, version, hash, definition })),
    instructions,
  );

  const entries = standings.map((standing) => ({ ...entryOf(supplier, standing), held: undefined }));
  const changes = [
    ...standings.flatMap(({ name, held, accepted, definition }) =>
      held ? { name, change: accepted ? "changed" : "new", difference: differenceOf(accepted, definition) } : [],
    ),
    ...(Array.isArray(before) ? before : [])
      .filter((old) => !tools.some((tool) => tool.name === old.name))
      .map(({ name }) => ({ name, change: "removed", difference: "" })),
    ...(known === instructions
      ? []
      : [{ name: "instructions", change: "changed", difference: textDifference(`${known}\n`, `${instructions}\n`) }]),
  ];
  if (flags.json) {
    out.json({ source: supplier.kind, from: supplier.name, tools: entries.map(summaryOf), changes, problems });
    return 0;
  }
  for (const { name, change, difference } of changes) {
    out.line(`${name}: ${change}`, "bold");
    if (difference) out.diff(difference);
  }
  showTable(host, entries);
  const label = labelOf(supplier);
  if (!before) out.line(`Added the ${label}, with ${plural(tools.length, "tool")}.`);
  else if (changes.length > 0) out.line(`Accepted ${plural(changes.length, "change")} to the ${label}.`);
  else out.line(`The ${label} has not changed.`);
  return 0;
}

export async function remove(host: Host, target: string, flags: ToolsFlags): Promise<number> {
  const { out } = screensOf(host);
  const { root, lock, suppliers } = setUp(host, flags);
  const candidates: Origin[] = [
    { kind: "pack", name: packName(target, root) },
    // A module that has been deleted is no longer told from a package by its name.
    { kind: "pack", name: packName(`./${target}`, root) },
    { kind: "mcp", name: target },
  ];
  const removed = candidates.find((origin) => lock.forget(origin));
  if (!removed) {
    const packs = lock.packs().names;
    const remedy = packs.length > 0 ? `Its packs are: ${packs.join(", ")}.` : "It has no packs.";
    throw new LegatoError("usage", `No tool pack or MCP server named ${target} is recorded for ${root}. ${remedy}`);
  }
  const stillConfigured = suppliers.some(
    ({ kind, name }) => kind === "mcp" && removed.kind === kind && name === target,
  );
  if (flags.json) out.json({ source: removed.kind, removed: removed.name, stillConfigured });
  else if (!stillConfigured) out.line(`Removed the ${labelOf(removed)}.`);
  else out.line(`Forgot the ${labelOf(removed)}. It is still configured, so its next use records it as it then is.`);
  return 0;
}

function summaryOf({ name, version, source, from, definition: { risk, feedback }, held, hash }: Entry) {
  return { name, version, source, from, risk, feedback, held: held !== undefined, why: held, hash };
}

function sourceOf({ source, from }: Entry): string {
  return from === undefined ? source : `${source} ${from}`;
}

function showTable(host: Host, entries: Entry[]): void {
  screensOf(host).out.table([
    ["Tool", "Source", "Risk", "Feedback", "Held"],
    ...entries.map((entry) => {
      const { name, version, definition, held = "no" } = entry;
      return [`${name}@${version}`, sourceOf(entry), definition.risk, definition.feedback, held];
    }),
  ]);
}
