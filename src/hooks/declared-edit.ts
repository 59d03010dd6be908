import { isObject, type JsonObject } from "../core/json.ts";

/**
 * Whether an edit's arguments account for all that became of its file. An agent's prompt can stand open between the
 * snapshot and the edit, and its user may save the file meanwhile. Agents adjust spacing, so that is not compared.
 */
export function accountsFor(args: JsonObject, before: string, after: string): boolean {
  const edits = editsIn(args);
  if (edits.length === 0 && typeof args.patch !== "string") return true;
  const expected = edits.reduce(
    (text, { from, to, all }) => text[all ? "replaceAll" : "replace"](from, () => to),
    before.replaceAll("\r\n", "\n"),
  );
  if (edits.length > 0 && squeezed(expected) === squeezed(after)) return true;

  // A patch, or an edit that the agent matched loosely.
  const patched = typeof args.patch === "string" ? args.patch.match(/^[+-].*/gm) : [];
  const declared = [...edits.flatMap(({ from, to }) => [from, to]), ...(patched ?? []).map((line) => line.slice(1))];
  const named = new Set(declared.flatMap(linesOf));
  const counts = new Map<string, number>();
  for (const line of linesOf(before)) counts.set(line, (counts.get(line) ?? 0) - 1);
  for (const line of linesOf(after)) counts.set(line, (counts.get(line) ?? 0) + 1);
  return [...counts].every(([line, count]) => count === 0 || line === "" || named.has(line));
}

function editsIn({ edits, old_text: old_string, new_text: new_string, replace_all }: JsonObject) {
  return (Array.isArray(edits) ? edits : [{ old_string, new_string, replace_all }]).flatMap((edit) =>
    isObject(edit) && typeof edit.old_string === "string" && typeof edit.new_string === "string"
      ? { from: edit.old_string, to: edit.new_string, all: edit.replace_all === true }
      : [],
  );
}

function squeezed(text: string): string {
  return text.replace(/\s+/g, "");
}

function linesOf(text: string): string[] {
  return text.split("\n").map(squeezed);
}
