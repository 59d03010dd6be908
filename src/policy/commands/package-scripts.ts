import { posix } from "node:path";
import { quoteWord, wordSet } from "./arguments.ts";
import { locate, staysInWorkspace } from "./folders.ts";
import { subcommandPositions } from "./options.ts";
import type { AnalysisOptions, Argument, Folders } from "./types.ts";

export const SCRIPT_RUNNERS = wordSet("npm pnpm yarn bun");
/** An unfamiliar option may or may not take a value, so several words can be the script's name. */
const MAX_CANDIDATES = 8;
const RUN = wordSet("run run-script rum urn");
const NPM_SHORTHANDS = wordSet("test t tst start stop restart");
const INSTALL = wordSet("install i ci");
const INSTALL_HOOKS = ["preinstall", "install", "postinstall", "preprepare", "prepare", "postprepare"];
const FOLDER_OPTION = /^(--prefix|--cwd|--dir|-C)(?:=(.*))?$/s;
const OTHER_PACKAGES = /^(-w|-ws|-r|-F|--workspaces?|--recursive|--filter)(=|$)/;
const VALUELESS = wordSet("-s -q --silent --quiet --if-present --ignore-scripts --bun");

export interface PackageScripts {
  scripts: { source: string; folder: string }[];
  /** Why there may be more than these. */
  gap?: string;
  /** The script's name cannot be told. */
  computed?: boolean;
}

/** The scripts that a package manager's command line runs, in order. */
export function findScripts(
  runner: string,
  args: Argument[],
  folders: Folders,
  readFile: AnalysisOptions["readFile"],
): PackageScripts {
  const dashes = args.findIndex(({ value }) => value === "--");
  const own = dashes < 0 ? args : args.slice(0, dashes);
  const takesValue = (option: string) => FOLDER_OPTION.test(option) || (VALUELESS.has(option) ? false : undefined);
  const found: PackageScripts = { scripts: [] };

  const verbs = subcommandPositions(own, takesValue);
  if (verbs.length > MAX_CANDIDATES) return { scripts: [], computed: true };

  // Each candidate is a script's name, with the position of the first word after it.
  const candidates = verbs.flatMap((at) => {
    const verb = own[at]?.value;
    if (verb !== undefined && RUN.has(verb)) {
      const names = subcommandPositions(own.slice(at + 1), takesValue).map((offset) => at + 1 + offset);
      return names.map((index) => ({ name: own[index]?.value, after: index + 1, certain: true }));
    }
    if (verb !== undefined && INSTALL.has(verb)) return [{ name: "install", after: args.length, certain: false }];
    if (verb !== undefined && runner === "npm" && !NPM_SHORTHANDS.has(verb)) return [];
    const name = verb === "t" || verb === "tst" ? "test" : verb;
    return [{ name, after: at + 1, certain: runner === "npm" }];
  });
  if (candidates.length > MAX_CANDIDATES) return { scripts: [], computed: true };
  if (runner === "yarn" && args.length === 0) candidates.push({ name: "install", after: 0, certain: false });

  const moved = own.reduce((places, { text, value }, at) => {
    const option = FOLDER_OPTION.exec(text);
    if (!option) return places;
    return locate(value === undefined ? undefined : (option[2] ?? own[at + 1]?.value), folders);
  }, folders);
  if (own.some(({ text }) => OTHER_PACKAGES.test(text) || /^workspaces?$/.test(text))) {
    return { scripts: [], gap: "runs in other packages, whose scripts were not read" };
  }

  for (const { name, after, certain } of candidates) {
    if (name === undefined) return { ...found, computed: true };
    const passed = args.slice(after).filter(({ value, prefix }, at) => {
      if (value === "--" && after + at === dashes) return false;
      const isOwn = runner === "npm" && after + at < own.length;
      return !isOwn || !(prefix.startsWith("-") || FOLDER_OPTION.test(args[after + at - 1]?.text ?? ""));
    });
    for (const place of moved) {
      const manifest = nearestManifest(place, readFile);
      if (certain && !manifest?.scripts.has(name)) found.gap = "runs a script that could not be read, which may write";
      if (!manifest) continue;
      const installing = name === "install" && !certain;
      if (installing && own.some(({ value }) => value === "--ignore-scripts")) continue;
      for (const hook of installing ? INSTALL_HOOKS : [`pre${name}`, name, `post${name}`]) {
        const source = manifest.scripts.get(hook);
        const words = hook === name ? passed.map(quoted) : [];
        if (source !== undefined) found.scripts.push({ source: [source, ...words].join(" "), folder: manifest.folder });
      }
    }
  }
  return found;
}

function quoted({ value, many }: Argument): string {
  if (value === undefined) return many ? "$ARGUMENTS" : '"$ARGUMENT"';
  return quoteWord(value);
}

function nearestManifest(start: string | undefined, readFile: AnalysisOptions["readFile"]) {
  if (!staysInWorkspace(start)) return undefined;
  try {
    for (let folder = start; ; folder = posix.dirname(folder)) {
      const text = readFile?.(posix.join(folder, "package.json"));
      if (text !== undefined) {
        const entries = Object.entries(JSON.parse(text.replace(/^\uFEFF/, "")).scripts ?? {});
        const scripts = entries.filter((entry): entry is [string, string] => typeof entry[1] === "string");
        return { folder, scripts: new Map(scripts) };
      }
      if (folder === ".") return undefined;
    }
  } catch {
    // The caller reports the script as unread, and the package manager will explain the file.
    return undefined;
  }
}
