import { isAbsolute } from "node:path";
import { LegatoError } from "../../core/errors.ts";
import { Secrets } from "../../core/secrets.ts";
import { plural } from "../../core/text.ts";
import { digestOf, type LockEntry } from "../../tools/lock/entry.ts";
import { normalised } from "../../tools/lock/file.ts";
import type { Installer } from "../../tools/lock/installer.ts";
import { whyUnconfined } from "../../tools/lock/sandbox.ts";
import { withoutScheme } from "../../tools/lock/secrets.ts";
import { openEntry } from "../../tools/lock/source.ts";
import { labelOf, lockedToolOf, textOf } from "../../tools/packs/hold.ts";
import { type Setup, START_TIMEOUT_MS, type ToolsFlags } from "../commands/tools-inventory.ts";
import { type Host, interruptible, type Screen, screensOf } from "../host.ts";
import { signInToList } from "./accounts.ts";
import { checkNames } from "./collisions.ts";
import { agree, canAsk, cancellable } from "./consent.ts";
import {
  asData,
  type Description,
  describeEntry,
  PACK_RIGHTS,
  reviewOf,
  rightsInBrief,
  showRights,
  showTools,
} from "./review.ts";

export interface ConsentFlags extends ToolsFlags {
  yes?: boolean;
  dryRun?: boolean;
  unconfined?: boolean;
}

/** An entry that is pinned, and none of whose code has run. */
export interface Candidate {
  entry: LockEntry;
  installer: Installer;
  /** The accepted entry that it would replace. */
  before?: LockEntry;
  secrets: Record<string, string>;
  notes: string[];
  /** The user named this pack's code on the command line, which is their consent to run it. */
  isNamed?: boolean;
  isRollback?: boolean;
}

/** Shows a candidate, starts it to learn its tools, shows those, and writes the lock. It asks before each risk. */
export async function enable(host: Host, setup: Setup, candidate: Candidate, flags: ConsentFlags) {
  const { locked } = setup;
  const { installer, before } = candidate;
  const { out, err } = screensOf(host);
  const screen = flags.json ? (canAsk(host) ? err : undefined) : out;
  checkNames(host, setup, candidate.entry, locked);

  const description = describeEntry(installer, candidate.entry, before, candidate.notes);
  const why = await whyUnconfined(installer, candidate.entry, { root: setup.root, env: host.env });
  if (screen) showRights(screen, candidate.entry, { before, description, unconfined: why !== undefined });
  const lacking = await consentToStart(host, setup, candidate, { ...flags, why });
  if (lacking) {
    screen?.line(`It was not started, so its tools are not known. Add ${lacking} to list them in a dry run.`);
    return {
      ...reviewOf(candidate.entry, before, description),
      tools: null,
      changes: null,
      problems: [],
      written: false,
    };
  }

  const signedIn = await signInToList(host, setup, candidate, flags.dryRun);
  return listAndAccept(host, setup, candidate, { flags, screen, description, why }).catch(async (error) => {
    // No command could sign out of a server that was never added.
    await signedIn?.signOut();
    throw error;
  });
}

async function listAndAccept(
  host: Host,
  setup: Setup,
  candidate: Candidate,
  { flags, screen, description, why }: { flags: ConsentFlags; screen?: Screen; description: Description; why?: string },
) {
  const { lock, locked } = setup;
  const { before, secrets, isNamed } = candidate;
  const { name } = candidate.entry;
  const { err } = screensOf(host);
  const { entry, problems } = await withItsTools(host, setup, candidate, why !== undefined);
  checkNames(host, setup, entry, locked);
  for (const problem of problems) err.line(`legato: ${problem}`);
  if (screen) showTools(screen, entry, before);
  const report = { ...reviewOf(entry, before, description), problems, written: !flags.dryRun };
  const label = asData(labelOf(entry));
  if (flags.dryRun) {
    screen?.line("This was a dry run, so nothing was changed.");
    return report;
  }

  const isSame = digestOf(entry) === digestOf(before);
  // Whoever named a pack has just agreed to its code, so only its tools are left to ask about.
  const isSettled = isNamed && (!canAsk(host) || (before !== undefined && report.changes.length === 0));
  if (!isSame && !flags.yes && !isSettled) {
    // Its tools may have pushed its rights off the screen.
    if (canAsk(host)) screen?.line(rightsInBrief(entry, why !== undefined), "bold");
    await agree(host, before ? "Accept this?" : "Enable these tools?", "To accept it, add --yes.");
  }
  // A path outside the project means nothing on another machine.
  const personal = entry.kind === "pack" && isAbsolute(name);
  const previous = isSame ? lock.acceptances.read(name)?.previous : before;
  const seen = locked.find((one) => one.name === name);
  const check = (others: LockEntry[]) => checkNames(host, setup, entry, others);
  // Ctrl-C must not come between the acceptance and the lock.
  await interruptible(host, () =>
    lock.put({ entry, previous, personal, unconfined: why !== undefined }, { seen, secrets, check }),
  );
  const where = personal ? "for you alone, since it is outside the project" : "in legato.lock";
  if (isSame) screen?.line(`The ${label} has not changed.`);
  else if (candidate.isRollback) screen?.line(`The ${label} is back as it was, at version ${asData(entry.version)}.`);
  else if (before)
    screen?.line(`Accepted the ${label} ${where}. \`${setup.command("tools", "rollback", name)}\` takes that back.`);
  else screen?.line(`Added the ${label}, with ${plural(entry.tools.length, "tool")}, ${where}.`);
  if (!before && why === undefined && candidate.installer.needsSandbox?.(entry.pin) && entry.grant.hosts.length === 0)
    screen?.line(
      `It can reach no host. If it needs one, run \`${setup.command("tools", "add", name)} --host <host>\`.`,
    );
  return report;
}

/** Throws on a refusal. A dry run that cannot ask gives the flag that it lacks instead. */
async function consentToStart(
  host: Host,
  { lock, mayBeUnconfined }: Setup,
  { entry, installer, before, isNamed }: Candidate,
  { yes, dryRun, unconfined, why }: ConsentFlags & { why?: string },
): Promise<string | undefined> {
  const ask = async (question: string, flag: string, purpose: string) => {
    if (dryRun && !canAsk(host)) return flag;
    await agree(host, question, `${purpose}, add ${flag}.`);
    return undefined;
  };
  const isSameCode = before?.integrity === entry.integrity;
  if (entry.kind === "pack") {
    if (unconfined || isSameCode || (isNamed && !dryRun && (yes || !canAsk(host)))) return undefined;
    return ask("Run its code now, to list its tools?", "--unconfined", `${PACK_RIGHTS} To run this code`);
  }
  if (why !== undefined) {
    if (!mayBeUnconfined)
      throw new LegatoError("usage", `Your organisation allows no server outside the sandbox. ${why}`);
    screensOf(host).err.line(`legato: There is no sandbox for it. ${why}`);
    if (unconfined || (isSameCode && lock.acceptances.read(entry.name)?.unconfined)) return undefined;
    return ask("Run it anyway, with all your rights?", "--unconfined", "To run it with all your rights");
  }
  // A server uses its rights from the moment that it starts. An API's tools are read from its document.
  const { write, hosts, secrets } = entry.grant;
  const couldHarm = [...write, ...secrets, ...(installer.needsSandbox?.(entry.pin) ? hosts : [])].length > 0;
  if (yes || entry.kind === "openapi" || !couldHarm) return undefined;
  return ask("Start it with these rights, to list its tools?", "--yes", "To start it with these rights");
}

/** The user's own settings for tools stay out of it, since the entry is for the whole team. */
async function withItsTools(host: Host, setup: Setup, { entry, secrets }: Candidate, unconfined: boolean) {
  const { root, lock } = setup;
  const given = lock.secretsOf(entry, secrets);
  const acceptCommand = setup.command("tools", "add", entry.name);
  const options = { root, env: host.env, secrets: given, unconfined, acceptCommand, startTimeoutMs: START_TIMEOUT_MS };
  const source = openEntry(entry, { ...options, policy: setup.policy });
  const listing = await cancellable(host, (signal) => source.list(signal).finally(() => source.close()));

  const own = new Secrets(
    {},
    Object.fromEntries(Object.entries(given).map(([name, value]) => [name, withoutScheme(value)])),
  );
  const problems = listing.problems.map((problem) => asData(new Secrets(host.env, {}, own).mask(problem)));
  const label = labelOf(entry);
  if (listing.tools.length === 0) throw new LegatoError("usage", problems.join(" ") || `The ${label} has no tools.`);
  const instructions = textOf(listing.instructions) || undefined;
  const listed = normalised({ ...entry, tools: listing.tools.map(lockedToolOf), instructions });
  const text = JSON.stringify(listed);
  if (own.mask(text) !== new Secrets({}).mask(text))
    throw new LegatoError(
      "usage",
      `The ${label} would put one of its secrets in legato.lock, so it was not added. Check its settings, or tell its publisher.`,
    );
  return { entry: listed, problems };
}
