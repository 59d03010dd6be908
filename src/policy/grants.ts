import { ancestorsOf, isWithin, parentOf } from "../core/paths.ts";
import type { Grant } from "../core/policy.ts";
import { grantPattern, surelyMatches } from "./commands/index.ts";
import { describeValues, type GrantValues } from "./grant-values.ts";
import { destinationText, parseDestination } from "./hosts.ts";
import { folderToGrant, OUTSIDE_RULE } from "./outside.ts";
import { lineageOf, type Subject } from "./subjects.ts";

/** More than this is no longer a scope that a person can take in. */
const MOST_ENTRIES = 8;
const LONGEST_VALUES_CHARS = 300;
const LISTS = ["commands", "hosts", "folders", "paths", "outside"] as const;

export type Scope = Partial<Record<(typeof LISTS)[number], string[]>> & { call?: boolean; values?: GrantValues };

/** A grant that one mode's default was given holds for the others' too. */
export function isGrantFor(grant: Grant, rule: string, tool: string): boolean {
  // Whoever may read the files of a folder may list it too.
  if (rule === OUTSIDE_RULE) return grant.rule === rule;
  return grant.tool === tool && (grant.rule === rule || (grant.rule.startsWith("mode:") && rule.startsWith("mode:")));
}

export function grantCovers({ scope }: Pick<Grant, "scope">, subject: Subject): boolean {
  const { commands = [], hosts = [], folders = [], paths = [], outside = [], call } = scope as Scope;
  switch (subject.kind) {
    case "command":
      // A yes to `git reset` was not a yes to `git reset --hard`.
      return !subject.part.destroys && commands.some((pattern) => surelyMatches(pattern, subject.part));
    case "host": {
      const { host, port } = subject.destination;
      return hosts.map(parseDestination).some((granted) => granted.host === host && granted.port === port);
    }
    case "path": {
      if (subject.located) return outside.some((folder) => isWithin(subject.path, folder));
      // The root stands only for the files directly in it, or one yes would grant the whole workspace.
      const holds = (folder: string) =>
        folder === "." ? parentOf(subject.path) === "." : isWithin(subject.path, folder);
      return paths.includes(subject.path) || (!subject.outside && folders.some(holds));
    }
    case "call":
      return call === true;
  }
}

/** The narrowest grant that would answer what `rule` asks about these subjects, if there is one. */
export function offerFor(
  rule: string,
  tool: string,
  asked: Subject[],
  runsCommand: boolean,
  values: GrantValues,
  home?: string,
): Grant | undefined {
  const all = new Set(asked);
  const subjects = asked.filter(
    (subject) =>
      !lineageOf(subject)
        .slice(1)
        .some((parent) => all.has(parent)),
  );
  const found = {
    commands: new Set<string>(),
    hosts: new Set<string>(),
    folders: new Set<string>(),
    paths: new Set<string>(),
    outside: new Set<string>(),
  };
  const scope: Scope = Object.keys(values).length > 0 ? { values } : {};
  for (const subject of subjects) {
    if (subject.kind === "call") scope.call = true;
    else if (subject.kind === "host") found.hosts.add(destinationText(subject.destination));
    else if (subject.kind === "command") {
      const pattern = grantPattern(subject.part);
      if (pattern) found.commands.add(pattern);
    } else if (subject.located) {
      const folder = folderToGrant(tool, subject.path, home);
      if (folder) found.outside.add(folder);
    } else if (!runsCommand) found.folders.add(parentOf(subject.path));
    else if (!subject.outside) found.paths.add(subject.path);
  }
  for (const folder of found.folders) {
    if (ancestorsOf(folder).some((outer) => found.folders.has(outer))) found.folders.delete(folder);
  }
  for (const list of LISTS) if (found[list].size > 0) scope[list] = [...found[list]];

  const isSmall =
    LISTS.reduce((sum, list) => sum + found[list].size, 0) <= MOST_ENTRIES &&
    describeValues(values).length <= LONGEST_VALUES_CHARS;
  const isEnough = isSmall && subjects.length > 0 && subjects.every((subject) => grantCovers({ scope }, subject));
  return isEnough ? { rule, tool, scope, label: labelOf(rule, tool, scope) } : undefined;
}

function labelOf(rule: string, tool: string, { commands, hosts, folders, paths, outside, values }: Scope): string {
  const places = (folders ?? outside)?.map((folder) => (folder === "." ? "the top folder" : `${folder}/`));
  if (rule === OUTSIDE_RULE) return `reading in ${places?.join(", ")}`;
  const words = [
    commands ? `commands that start with ${commands.map((command) => `\`${command}\``).join(" or ")}` : tool,
    hosts && `to ${hosts.join(", ")}`,
    places && `in ${places.join(", ")}`,
    paths && `with ${paths.join(", ")}`,
    values && `only with ${describeValues(values)}`,
  ].filter(Boolean);
  if (words.length === 1 && !commands) words.unshift("every call of");
  if (!rule.startsWith("mode:")) words.push(`(rule ${rule})`);
  return words.join(" ");
}
