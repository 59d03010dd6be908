import { isObject } from "../../core/json.ts";
import { plural } from "../../core/text.ts";
import { changesBetween, type ToolChange } from "../../tools/lock/changes.ts";
import { type LockEntry, RIGHTS } from "../../tools/lock/entry.ts";
import type { Installer } from "../../tools/lock/installer.ts";
import { withNothingUnseen } from "../../tools/packs/definition.ts";
import { labelOf } from "../../tools/packs/hold.ts";
import type { Screen } from "../host.ts";

export const PACK_RIGHTS = "A tool pack runs inside Legato, with all your rights and no sandbox.";

const RIGHT_LABELS = { read: "Reads", write: "Writes", hosts: "Reaches", secrets: "Secrets" };

/** A publisher's text, whole, as part of one line. `Screen` makes its control characters visible. */
export function asData(text: string): string {
  return withNothingUnseen(text).replace(/\s+/g, " ").trim();
}

/** What an installer says of an entry's pin, and which of those lines are new or gone since `before`. */
export function notesOn(installer: Installer, entry: LockEntry, before?: LockEntry) {
  const now = installer.describe?.(entry) ?? [];
  if (!before) return { notes: now, pinChanges: [] };
  const code = installer.codeChanges?.(before, entry) ?? [];
  const was = [...(installer.describe?.(before) ?? []), `Its hash is ${before.integrity}`];
  const is = [...now, `Its hash is ${entry.integrity}`];
  return {
    // The list is never cut short, or a change could hide among many others.
    notes: code.length > 0 ? [...now, `Its code differs: ${code.join(", ")}.`] : now,
    pinChanges: [
      ...was.filter((text) => !is.includes(text)).map((text) => ({ text, change: "removed" as const })),
      ...is.filter((text) => !was.includes(text)).map((text) => ({ text, change: "new" as const })),
    ],
  };
}

interface Context {
  before?: LockEntry;
  /** What the installer says about it. */
  notes: string[];
  pinChanges?: { text: string; change: "new" | "removed" }[];
  unconfined?: boolean;
}

/** What an entry is and what it may touch. Only this module's own lines start at the margin. */
export function showRights(screen: Screen, entry: LockEntry, context: Context): void {
  const { before, notes, pinChanges = [], unconfined } = context;
  const fromTo = (key: "origin" | "version") =>
    asData(before && before[key] !== entry[key] ? `${before[key]} → ${entry[key]}` : entry[key]);
  const origin = entry.kind === "pack" ? "" : `, from ${fromTo("origin")}`;
  screen.line(`The ${asData(labelOf(entry))}${origin}, version ${fromTo("version")}`, "bold");
  const row = (label: string, text: string) => screen.line(`  ${label.padEnd(8)} ${asData(text)}`);
  for (const note of notes) row("Note", note);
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
  for (const { text, change } of pinChanges) changed(change, "Note", text);
  for (const { right, value, change } of rights) changed(change, RIGHT_LABELS[right], value);
  for (const { name, before: old, after } of settings) {
    if (old !== undefined) changed("removed", "Setting", `${name} = ${JSON.stringify(old)}`);
    if (after !== undefined) changed("new", "Setting", `${name} = ${JSON.stringify(after)}`);
  }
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
export function reviewOf(entry: LockEntry, before: LockEntry | undefined, notes: string[]) {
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
