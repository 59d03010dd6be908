import { LegatoError } from "../../core/errors.ts";
import type { LockEntry } from "../../tools/lock/entry.ts";
import { installerOf } from "../../tools/lock/installers.ts";
import { labelOf } from "../../tools/packs/hold.ts";
import { type Host, screensOf } from "../host.ts";
import { candidateOf, type InstallFlags } from "../tools/candidate.ts";
import { cancellable } from "../tools/consent.ts";
import { type ConsentFlags, enable } from "../tools/enable.ts";
import { asData } from "../tools/review.ts";
import { URL_START } from "../tools/target.ts";
import { installedAs, type Setup, setUpToChange, type ToolsFlags } from "./tools-inventory.ts";

export async function outdated(host: Host, flags: ToolsFlags): Promise<number> {
  const { out } = screensOf(host);
  const setup = setUpToChange(host, flags);
  const { found, problems } = await newerThan(host, setup);
  const rows = found.map(({ entry: { name, kind, origin, version }, latest, note }) => ({
    name,
    source: kind,
    origin,
    version,
    latest,
    note,
  }));
  if (flags.json) out.json({ outdated: rows, problems });
  else if (rows.length > 0) {
    const cells = rows.map(({ name, version, latest, note = "" }) => [name, version, latest, note].map(asData));
    out.table([["Name", "Version", "Latest", ""], ...cells]);
    out.line(`\`${setup.command("tools", "update", "--dry-run")}\` shows how their tools and rights differ.`);
  } else if (problems.length === 0) out.line("Nothing is outdated.");
  return problems.length > 0 ? 1 : 0;
}

/** Each entry is written as it is accepted, and one that fails or is refused leaves the others to go on. */
export async function update(
  host: Host,
  name: string | undefined,
  flags: InstallFlags & { to?: string },
): Promise<number> {
  const { out, err } = screensOf(host);
  const setup = setUpToChange(host, flags);
  const { to, read, write, host: hosts, set, secret, secretStdin } = flags;
  if (name === undefined && (to ?? read ?? write ?? hosts ?? set ?? secret ?? secretStdin) !== undefined)
    throw new LegatoError("usage", "A version, a right, a setting or a secret is for one entry. Name it.");
  const named = name === undefined ? undefined : installedAs(setup, name).entry;
  if (to !== undefined && named?.kind !== "registry")
    throw new LegatoError("usage", "Only a registry's server has versions to choose from. Leave out --to.");
  const { found, problems } = named
    ? { found: [{ entry: named }], problems: [] as string[] }
    : await newerThan(host, setup);

  const updates = [];
  for (const { entry: before } of found) {
    try {
      const candidate = await candidateOf(host, setup, { ...before, version: to }, { before, flags });
      updates.push(await enable(host, setup, candidate, flags));
    } catch (error) {
      if (named || !(error instanceof LegatoError)) throw error;
      problems.push(setup.masked(`${before.name}: ${error.message}`));
      err.line(`legato: ${problems.at(-1)}`);
    }
  }
  if (flags.json) out.json({ updates, problems });
  else if (updates.length + problems.length === 0) out.line("Nothing is outdated.");
  return problems.length > 0 ? 1 : 0;
}

/** The earlier entry is started as any other is, so that the lock never goes back to something that cannot run. */
export async function rollback(host: Host, name: string, flags: ConsentFlags): Promise<number> {
  const setup = setUpToChange(host, flags);
  const { entry: before, acceptance } = installedAs(setup, name);
  const entry = acceptance?.previous;
  if (!entry)
    throw new LegatoError(
      "usage",
      `This machine knows no earlier state of the ${labelOf(before)}. Restore legato.lock from git, and run \`legato trust\`.`,
    );
  const installer = await installerOf(entry.kind, setup.installing);
  const isOnDisk = entry.kind === "pack" || (entry.kind === "openapi" && !URL_START.test(entry.origin));
  const changed = isOnDisk && (await cancellable(host, (signal) => installer.newer(entry, signal)));
  if (changed)
    throw new LegatoError(
      "usage",
      `Legato keeps no copy of ${entry.origin}, so restore it first, with git or npm.${entry.kind === "pack" ? ` ${changed.note}` : ""}`,
    );
  const candidate = {
    entry,
    installer,
    before,
    secrets: setup.lock.secrets.read(entry),
    notes: [],
    isNamed: entry.kind === "pack",
    isRollback: true,
  };
  const report = await enable(host, setup, candidate, flags);
  if (flags.json) screensOf(host).out.json(report);
  return 0;
}

/** Asks only about accepted entries: one that is not could name any address. One failure leaves the others' answers. */
async function newerThan(host: Host, setup: Setup) {
  const found: { entry: LockEntry; latest: string; note?: string }[] = [];
  const problems: string[] = [];
  await cancellable(host, async (signal) => {
    for (const { entry } of setup.installed) {
      try {
        const newer = await (await installerOf(entry.kind, setup.installing)).newer(entry, signal);
        if (newer) found.push({ entry, latest: newer.version, note: newer.note });
      } catch (error) {
        if (signal.aborted || !(error instanceof LegatoError)) throw error;
        problems.push(setup.masked(`${entry.name}: ${error.message}`));
      }
    }
  });
  for (const line of [...setup.warnings, ...problems]) screensOf(host).err.line(`legato: ${line}`);
  return { found, problems };
}
