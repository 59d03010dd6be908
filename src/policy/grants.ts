import { ancestorsOf, isWithin, parentOf } from "../core/paths.ts";
import type { Grant, Offer } from "../core/policy.ts";
import { grantPattern, surelyMatches, widerPattern } from "./commands/index.ts";
import type { CommandPart } from "./commands/types.ts";
import { describeValues, type GrantValues } from "./grant-values.ts";
import { destinationText, parseDestination } from "./hosts.ts";
import { folderToGrant, OUTSIDE_RULE } from "./outside.ts";
import { lineageOf, type Subject } from "./subjects.ts";

/** More than this is no longer a scope that a person can take in. */
const MOST_ENTRIES = 8;
const LONGEST_VALUES_CHARS = 300;
/** With more, the terminal's menu would run out of numbers. */
const MOST_PREFIXES = 2;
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

/** What `rule` asks about one call. */
interface Asked {
  rule: string;
  tool: string;
  subjects: Subject[];
  runsCommand: boolean;
  /** Its command writes straight to the workspace. */
  isDirect: boolean;
  values: GrantValues;
  home?: string;
}

/** The narrowest grant that would answer a question, if there is one, and the same with each wider prefix. */
export function offerFor(asked: Asked): Offer | undefined {
  // A command with a computed word, such as `test/*.js`, has no exact words to grant.
  const narrowest = (part: CommandPart) => grantPattern(part) ?? widerPattern(part);
  const offer = grantFor(asked, narrowest);
  if (!offer) return undefined;
  const parts = asked.subjects.flatMap((subject) => (subject.kind === "command" ? subject.part : []));
  const wider = [...new Set(parts.flatMap((part) => widerPattern(part) ?? []))].flatMap((prefix) => {
    const grant = grantFor(asked, (part) => (widerPattern(part) === prefix ? prefix : narrowest(part)));
    return grant && grant.label !== offer.label ? { prefix, grant } : [];
  });
  return wider.length > 0 ? { ...offer, wider: wider.slice(0, MOST_PREFIXES) } : offer;
}

function grantFor(
  { rule, tool, subjects: asked, runsCommand, isDirect, values, home }: Asked,
  patternOf: (part: CommandPart) => string | undefined,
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
      const pattern = patternOf(subject.part);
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
  if (!isEnough) return undefined;
  const label = labelOf(rule, tool, scope);
  return isDirect
    ? { rule, tool, scope: { ...scope, direct: true }, label: `${label}, even with no rollback` }
    : { rule, tool, scope, label };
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
