import { existsSync } from "node:fs";
import { LegatoError } from "../../core/errors.ts";
import { hostPatternProblem } from "../../policy/hosts.ts";
import type { Grant, LockEntry } from "../../tools/lock/entry.ts";
import type { Installer, Release } from "../../tools/lock/installer.ts";
import { isWithin, localPath, type Place, portablePath } from "../../tools/lock/paths.ts";
import type { Answers } from "../tool-inputs.ts";

export interface GrantFlags {
  read?: string[];
  write?: string[];
  host?: string[];
}

/** The flags as the lock holds them. */
export function checkGrantFlags({ read, write, host }: GrantFlags, place: Place): GrantFlags {
  const folder = (given: string) => {
    if (given !== "" && existsSync(localPath(given, place))) return portablePath(given, place);
    throw new LegatoError(
      "usage",
      `${given && localPath(given, place)} does not exist. Create it, or grant another folder.`,
    );
  };
  for (const pattern of host ?? []) {
    const problem = hostPatternProblem(pattern);
    if (problem) throw new LegatoError("usage", `--host ${pattern} ${problem}.`);
  }
  return { read: read?.map(folder), write: write?.map(folder), host };
}

/** A flag replaces its list in the earlier grant. What the release needs, and the paths in its settings, are added. */
export function grantOf(
  installer: Installer,
  release: Release,
  { flags, answers, before }: { flags: GrantFlags; answers: Answers; before?: LockEntry },
): Grant {
  const isLocal = installer.needsSandbox?.(release.pin);
  if (!isLocal && (flags.read || flags.write))
    throw new LegatoError("usage", "Only a server that runs on this machine takes --read and --write. Leave them out.");
  const needs = [release.needs, installer.needs?.(release.pin, answers.settings)];
  // What only the earlier version or its settings called for is not carried over.
  const neededBefore = before && installer.needs?.(before.pin, before.settings);
  const valuesOf = (settings: LockEntry["settings"] = {}) => Object.values(settings).flat();
  const unset = valuesOf(before?.settings).filter((value) => !valuesOf(answers.settings).includes(value));
  const listOf = (right: keyof Omit<Grant, "unconfined">, given: string[] | undefined, more: string[] = []) => {
    const kept = before?.grant[right].filter((one) => !unset.includes(one) && !neededBefore?.[right]?.includes(one));
    return [...new Set([...(given ?? kept ?? []), ...needs.flatMap((need) => need?.[right] ?? []), ...more])].sort();
  };
  // `--read` on a folder that it could write takes the writing away.
  const write = listOf("write", flags.write).filter(
    (path) => flags.write?.includes(path) || !flags.read?.includes(path),
  );
  // A path to read within a folder to write is read-only there, which only the user's own `--read` can mean.
  const chosen = flags.read ?? before?.grant.read.filter((path) => isWithin(path, before.grant.write)) ?? [];
  const isCovered = (path: string) =>
    write.includes(path) || (answers.paths.includes(path) && isWithin(path, write) && !chosen.includes(path));
  return {
    read: listOf("read", flags.read, isLocal ? answers.paths : []).filter((path) => !isCovered(path)),
    write,
    hosts: listOf("hosts", flags.host),
    secrets: Object.keys(answers.secrets).sort(),
  };
}
