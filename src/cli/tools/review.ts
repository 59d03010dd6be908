import { isObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { changesBetween, type ToolChange } from "../../tools/lock/changes.ts";
import { type LockEntry, RIGHTS } from "../../tools/lock/entry.ts";
import type { Installer, Row } from "../../tools/lock/installer.ts";
import { withNothingUnseen } from "../../tools/packs/definition.ts";
import { labelOf } from "../../tools/packs/hold.ts";
import type { Screen } from "../host.ts";

export const PACK_RIGHTS = "A tool pack runs inside Legato, with all your rights and no sandbox.";

const RIGHT_LABELS = { read: "Reads", write: "Writes", hosts: "Reaches", secrets: "Secrets" };

/** A publisher's text, whole, as part of one line. `Screen` makes its control characters visible. */
export function asData(text: string): string {
  return withNothingUnseen(text).replace(/\s+/g, " ").trim();
}

/** What an installer says of an entry. */
export interface Description {
  rows: Row[];
  /** The rows that are new or gone since the entry before. */
  changes: { row: Row; change: "new" | "removed" }[];
}

/** Reads only the entries. `notes` are further sentences for whoever is to accept it. */
export function describeEntry(
  installer: Installer,
  entry: LockEntry,
  before?: LockEntry,
  notes: string[] = [],
): Description {
  const code = (before && installer.codeChanges?.(before, entry)) || [];
  // The list is never cut short, or a change could hide among many others.
  const said = code.length > 0 ? [...notes, `Its code differs: ${code.join(", ")}.`] : notes;
  const rows = [...(installer.describe?.(entry) ?? []), ...said.map((note): Row => ["Note", note])];
  if (!before) return { rows, changes: [] };

  const pinOf = (one: LockEntry): Row[] => [...(installer.describe?.(one) ?? []), ["Hash", one.integrity]];
  const onlyIn = (some: Row[], others: Row[]) => some.filter((row) => !others.some((other) => `${other}` === `${row}`));
  const [was, is] = [pinOf(before), pinOf(entry)];
  const gone = onlyIn(was, is).map((row) => ({ row, change: "removed" as const }));
  return { rows, changes: [...gone, ...onlyIn(is, was).map((row) => ({ row, change: "new" as const }))] };
}

interface Context {
  before?: LockEntry;
  description: Description;
  unconfined?: boolean;
}

/** What an entry is and what it may touch. Only this module's own lines start at the margin. */
export function showRights(screen: Screen, entry: LockEntry, { before, description, unconfined }: Context): void {
  const fromTo = (key: "origin" | "version") =>
    asData(before && before[key] !== entry[key] ? `${before[key]} → ${entry[key]}` : entry[key]);
  const origin = entry.kind === "pack" ? "" : `, from ${fromTo("origin")}`;
  screen.line(`The ${asData(labelOf(entry))}${origin}, version ${fromTo("version")}`, "bold");
  const row = (label: string, text: string) => screen.line(`  ${label.padEnd(8)} ${asData(text)}`);
  for (const [label, text] of description.rows) row(label, text);
  if (entry.kind === "pack") {
    row("Rights", PACK_RIGHTS);
    return;
  }

  const { rights, settings } = changesBetween(before, entry);
  for (const right of RIGHTS) row(RIGHT_LABELS[right], entry.grant[right].join(", ") || "none");
  for (const [name, value] of Object.entries(entry.settings)) row("Setting", `${name} = ${JSON.stringify(value)}`);
  if (unconfined) row("Rights", "With no sandbox, nothing holds it to these folders and hosts.");
  if (!before) return;
  const changed = (change: "new" | "removed", label: string, text: string) =>
    screen.diff(`${change === "new" ? "+" : "-"} ${label.padEnd(8)} ${asData(text)}`);
  for (const { row, change } of description.changes) changed(change, ...row);
  for (const { right, value, change } of rights) changed(change, RIGHT_LABELS[right], value);
  for (const { name, before: old, after } of settings) {
    if (old !== undefined) changed("removed", "Setting", `${name} = ${JSON.stringify(old)}`);
    if (after !== undefined) changed("new", "Setting", `${name} = ${JSON.stringify(after)}`);
  }
}

export function rightsInBrief({ kind, grant }: LockEntry, unconfined: boolean): string {
  if (kind === "pack" || unconfined) return "It runs with all your rights, and no sandbox.";
  return asData(RIGHTS.map((right) => `${RIGHT_LABELS[right]}: ${grant[right].join(", ") || "none"}.`).join(" "));
}

/** Each tool of a new entry, or how the tools differ from `before`. No description is cut short: a model reads it all. */
export function showTools(screen: Screen, entry: LockEntry, before?: LockEntry): void {
  if (before) {
    const { tools } = changesBetween(before, entry);
    showChanges(screen, tools);
    if (tools.length === 0) screen.line(`No definition differs in its ${plural(entry.tools.length, "tool")}.`);
    return;
  }
  screen.line(`It has ${plural(entry.tools.length, "tool")}:`);
  for (const { name, definition } of entry.tools) {
    screen.line(`  ${asData(`${name} (${definition.risk})`)}`, "bold");
    screen.line(`    ${asData(definition.description)}`);
    for (const line of new Set(descriptionsIn(definition.schema, "input"))) screen.line(`    - ${asData(line)}`, "dim");
  }
  if (entry.instructions) screen.line(`It tells the model:\n    ${asData(entry.instructions)}`);
}

/** A model reads what a schema says of each argument just as it reads the tool's own description. */
function descriptionsIn(schema: unknown, name: string): string[] {
  if (typeof schema !== "object" || schema === null) return [];
  return Object.entries(schema).flatMap(([key, value]) => {
    if (key === "description" && typeof value === "string") return `${name}: ${value}`;
    if (key !== "properties" || !isObject(value)) return descriptionsIn(value, name);
    return Object.entries(value).flatMap(([property, inner]) => descriptionsIn(inner, property));
  });
}

export function showChanges(screen: Screen, changes: ToolChange[]): void {
  for (const { name, change, difference } of changes) {
    screen.line(`  ${asData(name)}: ${change}`, "bold");
    if (difference) screen.diff(difference);
  }
}

/** The same for `--json`. */
export function reviewOf(entry: LockEntry, before: LockEntry | undefined, { rows }: Description) {
  const notes = rows.map(([label, text]) => (label === "Note" ? text : `${label}: ${text}`));
  const { kind, name, origin, version, integrity, grant, settings, instructions } = entry;
  const { tools: changes, rights } = changesBetween(before, entry);
  const tools = entry.tools.map(({ name: tool, version, hash, definition }) => ({
    ...{ name: tool, version, source: kind, from: name, held: false, hash },
    ...definition,
  }));
  return {
    ...{ source: kind, from: name, origin, version, previousVersion: before?.version },
    ...{ integrity, previousIntegrity: before?.integrity },
    ...{ grant, settings, notes, instructions, tools, changes, rights },
  };
}
