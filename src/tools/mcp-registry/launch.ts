// Fills a pin's templates with one user's values. Nothing is read from the environment, and no shell is involved.

import { join } from "node:path";
import { isSecure } from "../../system/http/proxy.ts";
import type { LockEntry } from "../lock/entry.ts";
import { localPath, type Place } from "../lock/paths.ts";
import type { HttpServer, StdioServer } from "../mcp/servers.ts";
import { refusal } from "./download.ts";
import type { NpmPin, PinnedArgument, RemotePin, Template } from "./pin.ts";

type Values = LockEntry["settings"];
type Slot = Exclude<Template[number], string>;

/** `code` is the folder that holds the installed tree. */
export function stdioServerOf(
  { grant, settings }: LockEntry,
  pin: NpmPin,
  { secrets, code, place }: { secrets: Record<string, string>; code: string; place: Place },
): StdioServer {
  const local = (path: string) => localPath(path, place);
  const filled = (template: Template) =>
    fill(template, { ...settings, ...secrets }, (value, { path }) => (path ? local(value) : value));
  const sandbox = { read: [code, ...grant.read.map(local)], write: grant.write.map(local), hosts: grant.hosts };
  return {
    command: process.execPath,
    // Node takes nothing after the script's path for a flag of its own.
    args: [join(code, "node_modules", pin.package, pin.bin), ...pin.args.flatMap((each) => wordsOf(each, filled))],
    env: pairsOf(pin.env, filled),
    ...(!grant.unconfined && { sandbox }),
  };
}

export function httpServerOf(
  { grant, settings }: LockEntry,
  pin: RemotePin,
  secrets: Record<string, string>,
): HttpServer {
  const values = { ...settings, ...secrets };
  const url = urlOf(pin, values);
  if (!url) throw refusal("A value that its address needs is missing. Add the server again.");
  if (!grant.hosts.includes(url.host) || hostOf(pin, settings) !== url.host)
    throw refusal("Its address leads to a host that was not granted. Add the server again.");
  return { type: "http", url: url.href, headers: pairsOf(pin.headers, (template) => fill(template, values)) };
}

/** Nothing while a setting that it depends on is unknown. A secret never decides the host, since the lock names it. */
export function hostOf(pin: RemotePin, settings: Values): string | undefined {
  const inPath = slotsInPath(pin.url);
  const standIns = Object.fromEntries([...inPath].map(({ input }) => [input, "x"]));
  return urlOf(pin, { ...standIns, ...settings })?.host;
}

export function inputsInHost({ url }: RemotePin): string[] {
  const inPath = slotsInPath(url);
  return url.flatMap((part) => (typeof part === "string" || inPath.has(part) ? [] : part.input));
}

/** The command line, variables and address as a person reads them, with `{name}` for a secret or an unset value. */
export function shown(template: Template, settings: Values): string[] {
  const names = template.flatMap((part) => (typeof part === "string" ? [] : [[part.input, `{${part.input}}`]]));
  return fill(template, { ...Object.fromEntries(names), ...settings });
}

export function wordsOf({ flag, value, isSwitch }: PinnedArgument, filled: (template: Template) => string[]): string[] {
  const flags = flag === undefined ? [] : [flag];
  if (!value) return flags;
  return filled(value).flatMap((text) => (isSwitch ? (text === "true" ? flags : []) : [...flags, text]));
}

function urlOf(pin: RemotePin, values: Values): URL | undefined {
  const inPath = slotsInPath(pin.url);
  const [text] = fill(pin.url, values, (value, slot) => (inPath.has(slot) ? encodeURIComponent(value) : value));
  if (text === undefined) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && isSecure(url) && !url.username && !url.password) return url;
  throw refusal(
    "The server's address must be an https:// URL with no password. Check its settings, or tell its publisher.",
  );
}

/** The values that come after the host. They are escaped, while an earlier one may be a whole `https://host`. */
function slotsInPath(url: Template): Set<Slot> {
  const start = url.findIndex((part) => typeof part === "string" && /[/?#]/.test(part.replace("://", "")));
  return new Set(url.slice(start < 0 ? url.length : start).filter((part) => typeof part !== "string"));
}

function pairsOf(templates: Record<string, Template>, filled: (template: Template) => string[]) {
  const pairs = Object.entries(templates).flatMap(([name, template]) =>
    filled(template).map((text) => [name, text] as const),
  );
  return Object.fromEntries(pairs);
}

/** No text if a value is missing, and one text for each value of a repeated input. */
function fill(template: Template, values: Values, written = (value: string, _slot: Slot) => value): string[] {
  const columns = template.map((part) => {
    if (typeof part === "string") return [part];
    const given = Object.hasOwn(values, part.input) ? [values[part.input] ?? []].flat() : [];
    return given.map((value) => written(value, part));
  });
  const counts = columns.map((column) => column.length);
  const length = counts.includes(0) ? 0 : Math.max(1, ...counts);
  return Array.from({ length }, (_, index) => columns.map((column) => column[index] ?? column.at(-1)).join(""));
}
