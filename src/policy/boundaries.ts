import { fold } from "../core/paths.ts";
import type { Boundaries } from "../core/policy.ts";
import type { Principal } from "../core/tool.ts";
import { pathMatcher } from "./globs.ts";
import { type Destination, hostMatcher, parseDestination } from "./hosts.ts";
import type { PolicyLayer } from "./layer.ts";
import type { Mode } from "./modes.ts";
import { type ReadBans, readBansOf } from "./read-bans.ts";
import { type ActiveRule, principalMiss } from "./rules.ts";
import { type IsFolder, isSensitive, isSettingsPath } from "./sensitive.ts";

/** What policy needs to know of the files themselves, where a name does not tell. */
export interface FileFacts {
  isFolder: IsFolder;
  /** The real path of the user's home folder. */
  home?: string;
  /** For one call: tells whether git would run a file as a hook, or read it as settings. */
  gitHooks(): (path: string) => boolean;
  /** For one call: tells whether a file holds, under another name, what one that `hides` covers does. */
  hiddenCopies(hides: (path: string) => boolean): (path: string) => boolean;
}

/** What the layers say of places, whichever call reaches for them. */
export interface Lists {
  files?: FileFacts;
  readBans: ReadBans;
  isHidden(path: string): boolean;
  /** Some layer's `hide` covers it, whatever its name. */
  isHiddenOnPurpose(path: string): boolean;
  isSettings(path: string): boolean;
  policyFiles: string[];
  isListed(destination: Destination): boolean;
  /** An organisation lists hosts, and not this one. */
  isBeyondOrganisation(destination: Destination): boolean;
  hasHosts: boolean;
  hasLoopback: boolean;
  /** An organisation lets no command leave the sandbox. */
  forbidsUnconfined: boolean;
}

export function listsOf(
  layers: PolicyLayer[],
  rules: ActiveRule[],
  caseInsensitive: boolean,
  files?: FileFacts,
  scripts: string[] = [],
): Lists {
  const isFolder = files?.isFolder ?? (() => false);
  const matcher = (globs: string[]) => pathMatcher(globs, caseInsensitive).covers;
  const hiding = layers
    .filter(({ hide }) => hide.length > 0)
    .map(({ hide, show }) => ({ hides: matcher(hide), shows: matcher(show) }));
  const isShown = matcher(layers.flatMap(({ show }) => show));
  const policyFiles = [...layers.flatMap(({ workspacePath }) => workspacePath || []), ...scripts];
  const settingsFiles = policyFiles.map(fold);

  const ceiling = layers.find(({ origin }) => origin === "organisation")?.hosts;
  const lower = layers.filter(({ origin, hosts }) => origin !== "organisation" && hosts);
  const hosts = lower.length > 0 ? lower.flatMap((layer) => layer.hosts ?? []) : (ceiling ?? []);
  const inList = hostMatcher(hosts, "surely");
  const underCeiling = ceiling ? hostMatcher(ceiling, "surely") : () => true;

  // A layer's `show` makes exceptions to the built-in list and to its own `hide`, never to another layer's.
  const isHiddenOnPurpose = (path: string) => hiding.some(({ hides, shows }) => hides(path) && !shows(path));

  return {
    files,
    readBans: readBansOf(rules, isFolder),
    isHidden: (path) => (isSensitive(path, isFolder) && !isShown(path)) || isHiddenOnPurpose(path),
    isHiddenOnPurpose,
    isSettings: (path) => isSettingsPath(path) || (settingsFiles.length > 0 && settingsFiles.includes(fold(path))),
    policyFiles,
    isListed: (destination) => inList(destination) && underCeiling(destination),
    isBeyondOrganisation: (destination) => !underCeiling(destination),
    hasHosts: hosts.length > 0 && ceiling?.length !== 0,
    hasLoopback: ["localhost", "127.0.0.1", "::1"].some((host) => hostMatcher(hosts, "may")({ host })),
    forbidsUnconfined: layers.some(({ caps }) => caps?.sandbox === "auto"),
  };
}

export function boundariesOf(mode: Mode, rules: ActiveRule[], lists: Lists): Boundaries {
  const isUnconditionalDeny = (rule: ActiveRule) =>
    rule.decision === "deny" && !rule.tool && !rule.when && !rule.command;
  const hostRules = rules.filter((rule) => rule.restricts && rule.hosts);
  const isFor = (rule: ActiveRule, principal: Principal) => !principalMiss(rule, principal);
  // A search or a command cannot stop to ask about one file, so a rule that asks about reading it hides it from them.
  const isBanned = (path: string, principal: Principal, context: unknown) =>
    lists.readBans.on(path, principal, context).length > 0;

  return {
    listsHosts: mode !== "read-only" && lists.hasHosts,
    listsLoopback: lists.hasLoopback,
    policyFiles: lists.policyFiles,
    hides: (path, principal, context) => lists.isHidden(path) || isBanned(path, principal, context),
    readerKey: lists.readBans.keyOf,
    hidesByName: (path, principal, context) =>
      lists.isHidden(path) && !lists.isHiddenOnPurpose(path) && !isBanned(path, principal, context),
    hostAccess(host, port, principal) {
      const destination = { host: parseDestination(host).host, port };
      const against = hostRules.filter((rule) => rule.hosts?.(destination) && isFor(rule, principal));
      if (against.some((rule) => isUnconditionalDeny(rule) && !rule.path && (rule.risk?.includes("network") ?? true)))
        return "denied";
      // A proxy or a redirect can neither ask nor evaluate a condition, so such a rule takes the host off the list.
      return mode !== "read-only" && against.length === 0 && lists.isListed(destination) ? "listed" : "unlisted";
    },
  };
}
