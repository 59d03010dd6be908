import { closeSync, existsSync, lstatSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { LegatoError } from "../../core/errors.ts";
import { Field } from "../../core/field.ts";
import { canonicalJson, isObject, parseJson } from "../../core/json.ts";
import { codeOf } from "../../system/errors.ts";
import { isFile } from "../../system/paths.ts";
import { LARGEST_INPUT_BYTES, plainText, readInputFile } from "../../workspace/input-files.ts";
import { type Definition, hashOf } from "../packs/definition.ts";
import type { LockedTool } from "../packs/lock.ts";
import { ENTRY_NAME, ENTRY_NAME_RULE, type LockEntry, RIGHTS } from "./entry.ts";

export const LOCK_FILE = "legato.lock";

const FORMAT = 1;
const MOST_ENTRIES = 200;
const DEEPEST = 200;
/** A writer holds the draft only while it reads and writes one file, so one this old was left by a crash. */
const ABANDONED_MS = 10_000;
const ENTRY_KEYS = ["name", "kind", "origin", "version", "integrity", "grant", "settings", "pin", "tools"] as const;

/** No entries if there is no such file. */
export function readLock(file: string): LockEntry[] {
  if (!existsSync(file)) return [];
  if (!isFile(file)) throw new LegatoError("usage", `${file} is not a plain file. Restore it from git, or delete it.`);
  const text = plainText(readInputFile(file), file);
  return text.trim() === "" ? [] : parseLock(text, file);
}

/**
 * Replaces the file whole, or not at all. The draft beside it is created exclusively, so commands take turns and each
 * `change` sees the last one's result. `record` runs once nothing but the final rename can fail.
 */
export async function changeLock(
  file: string,
  change: (entries: LockEntry[]) => LockEntry[],
  record: () => void,
): Promise<void> {
  // A repository could point the link at any file of the user's.
  if (lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink())
    throw new LegatoError("usage", `${file} is a symbolic link. Put the file itself there.`);
  const draft = `${file}.draft`;
  try {
    while (!claim(draft)) await sleep(25);
    try {
      const before = readLock(file);
      const text = lockText(change(before));
      if (Buffer.byteLength(text) > LARGEST_INPUT_BYTES)
        throw new LegatoError("usage", `${file} would be over the limit of 32 MB. Add fewer tools.`);
      parseLock(text, file);
      if (text === lockText(before)) {
        record();
        return rmSync(draft);
      }
      const isCrlf = existsSync(file) && readFileSync(file).includes("\r\n");
      writeFileSync(draft, isCrlf ? text.replaceAll("\n", "\r\n") : text, { flush: true });
      record();
      renameSync(draft, file);
    } catch (error) {
      rmSync(draft, { force: true });
      throw error;
    }
  } catch (error) {
    if (error instanceof LegatoError) throw error;
    throw new LegatoError("usage", `${file} cannot be written (${codeOf(error)}). Check its folder's permissions.`);
  }
}

function claim(draft: string): boolean {
  try {
    closeSync(openSync(draft, "wx"));
    return true;
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
  const stat = lstatSync(draft, { throwIfNoEntry: false });
  if (stat && Math.abs(Date.now() - stat.mtimeMs) > ABANDONED_MS) rmSync(draft, { force: true });
  return false;
}

function lockText(entries: LockEntry[]): string {
  const sorted = entries.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  return `${JSON.stringify({ format: FORMAT, entries: sorted.map(writtenForm) }, null, 2)}\n`;
}

/** The short fields come first, and all else is sorted, so that equal entries give equal lines. */
export function writtenForm(entry: LockEntry): unknown {
  const { name, kind, origin, version, integrity, instructions } = entry;
  const [grant, settings, pin] = [entry.grant, entry.settings, entry.pin ?? null].map(withSortedKeys);
  const tools = entry.tools
    .toSorted((a, b) => (`${a.name} ${a.version}` < `${b.name} ${b.version}` ? -1 : 1))
    .map(({ name, version, definition: { description, risk, feedback, recovery, body, schema } }) => ({
      ...{ name, version, description, risk, feedback, recovery, body },
      schema: withSortedKeys(schema),
    }));
  return { name, kind, origin, version, integrity, grant, settings, pin, instructions, tools };
}

function withSortedKeys(value: unknown): unknown {
  return JSON.parse(canonicalJson(value));
}

function parseLock(text: string, file: string): LockEntry[] {
  const root: Field = new Field(jsonIn(text, file), (path) =>
    path.length > 0 ? `${file}, at ${path.join(".")}` : file,
  );
  if (isDeeperThan(DEEPEST, root.value)) root.fail(`it is nested more than ${DEEPEST} deep. Restore it from git.`);
  const format = isObject(root.value) ? root.value.format : undefined;
  if (typeof format === "number" && format > FORMAT) root.fail("a newer Legato wrote it. Upgrade Legato.");
  if (format !== FORMAT) root.fail("this is not a lock that Legato wrote. Restore it from git, or delete it.");
  const fields = root.keys(["format", "entries"]).entries?.items() ?? [];
  if (fields.length > MOST_ENTRIES) root.fail(`a lock holds up to ${MOST_ENTRIES} entries. Remove some.`);
  const names = new Set<string>();
  return fields.map((field) => {
    const entry = readEntry(field);
    if (names.has(entry.name)) field.fail(`a second entry is named ${entry.name}. Keep one of the two.`);
    names.add(entry.name);
    return entry;
  });
}

function jsonIn(text: string, file: string): unknown {
  const plain = parseJson(text);
  if (plain !== undefined) return plain;
  const fail = (offset: number, cause: string): never => {
    throw new LegatoError("usage", `${file}:${text.slice(0, offset).split("\n").length}: ${cause}`);
  };
  const conflict = /^(<{7}|={7}|>{7})/m.exec(text);
  if (conflict) fail(conflict.index, "a merge left a conflict here. Take one side, and add the other's tools again.");
  const { parse } = createRequire(import.meta.url)("jsonc-parser") as typeof import("jsonc-parser");
  const errors: import("jsonc-parser").ParseError[] = [];
  try {
    const value: unknown = parse(text, errors, { allowTrailingComma: true });
    if (errors.length === 0) return value;
  } catch {
    // The parser recurses, and so gives up on deep nesting.
  }
  return fail(errors[0]?.offset ?? 0, "this is not valid JSON. Restore the file from git, or delete it.");
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => isDeeperThan(levels - 1, member));
}

export function readEntry(field: Field): LockEntry {
  const given = field.keys([...ENTRY_KEYS, "instructions"]);
  const at = (key: (typeof ENTRY_KEYS)[number]) => given[key] ?? field.fail(`it has no ${key}. Restore it from git.`);
  const [kind, origin] = [at("kind").choice(["pack", "registry", "openapi"]), at("origin").text(withBreak)];
  const name = at("name").text((text) => {
    if (kind === "pack") return text === origin ? undefined : "is not the pack's origin, which is also its name";
    return ENTRY_NAME.test(text) ? undefined : `is not a name of ${ENTRY_NAME_RULE}`;
  });
  const granted = at("grant").keys(RIGHTS);
  const listOf = (key: (typeof RIGHTS)[number]) => granted[key]?.items().map((one) => one.text(withBreak)) ?? [];
  const settings = at("settings")
    .entries()
    .map(([key, one]) => [key, Array.isArray(one.value) ? one.items().map(exactText) : exactText(one)]);
  const tools = at("tools");
  return {
    ...{ name, kind, origin, version: at("version").text(withBreak), integrity: at("integrity").text(withBreak) },
    grant: { read: listOf("read"), write: listOf("write"), hosts: listOf("hosts"), secrets: listOf("secrets") },
    settings: Object.fromEntries(settings),
    pin: at("pin").value,
    instructions: given.instructions && exactText(given.instructions),
    tools: [tools.value]
      .flat()
      .map((tool, index) => toolIn(tool) ?? tools.fail(`tool ${index + 1} is damaged. Restore it from git.`)),
  };
}

function withBreak(text: string): string | undefined {
  return /\p{Cc}/u.test(text) ? "holds a control character. Remove it" : undefined;
}

function exactText(field: Field): string {
  return typeof field.value === "string" ? field.value : field.text();
}

/** The file holds no hash of a definition, so what a reviewer reads in it is what a tool is compared with. */
function toolIn(value: unknown): LockedTool | undefined {
  if (!isObject(value)) return undefined;
  const { name, version, description, risk, feedback, recovery, body, schema } = value;
  if (!Array.isArray(body) || !isObject(schema)) return undefined;
  if ([name, version, description, risk, feedback, recovery, ...body].some((one) => typeof one !== "string"))
    return undefined;
  const definition = { description, schema, risk, feedback, body, recovery } as Definition;
  return { name: name as string, version: version as string, hash: hashOf(definition), definition };
}

/** The entry as it will be read back. */
export function normalised(entry: LockEntry): LockEntry {
  return readEntry(new Field(writtenForm(entry), () => entry.origin));
}
