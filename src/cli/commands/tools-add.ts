import { LegatoError } from "../../core/errors.ts";
import { plural } from "../../core/text.ts";
import { toolChanges } from "../../tools/lock/changes.ts";
import { labelOf, lockedToolOf, standingsOf, textOf } from "../../tools/packs/hold.ts";
import { packName } from "../../tools/packs/load.ts";
import { type Host, screensOf } from "../host.ts";
import type { Supplier } from "../tool-sources.ts";
import { candidateOf, type InstallFlags } from "../tools/candidate.ts";
import { cancellable } from "../tools/consent.ts";
import { enable } from "../tools/enable.ts";
import { asData, showChanges } from "../tools/review.ts";
import { type Target, targetOf } from "../tools/target.ts";
import { notTrusted, type Setup, setUpToChange, summaryOf } from "./tools-inventory.ts";

export async function add(host: Host, given: string, flags: InstallFlags & { kind?: Target["kind"] }): Promise<number> {
  const setup = setUpToChange(host, flags);
  const { root, suppliers } = setup;
  // A name that the project already has comes first. `mcp:name` tells a server from a package of the same name.
  const known = flags.kind
    ? undefined
    : (suppliers.find(({ kind, name }) => kind !== "mcp" && name === packName(given, root)) ??
      suppliers.find(({ kind, name }) => kind === "mcp" && [name, `mcp:${name}`].includes(given)));
  if (known?.kind === "mcp") return acceptServer(host, setup, known, flags);
  if (!known && !flags.kind && setup.untrusted.some(({ entry }) => entry.kind !== "pack" && entry.name === given))
    throw notTrusted(setup, given);

  // A second copy would be fetched by its name alone, perhaps from another registry than this one came from.
  if (known?.kind === "registry" && (flags.as ?? known.name) !== known.name)
    throw new LegatoError(
      "usage",
      `${given} is an entry of the lock. To add its server again under --as, give its full name.`,
    );

  const target: Target = known?.entry ?? targetOf(given, root, known?.kind ?? flags.kind);
  const before = setup.installed
    .map(({ entry }) => entry)
    .filter(
      (entry) => (known?.entry ?? entry) === entry && entry.kind === target.kind && entry.origin === target.origin,
    )
    .find(({ name }) => name === (flags.as ?? name));
  const candidate = await candidateOf(host, setup, target, { before, flags }).catch((error) => {
    // An untrusted project's server is not among the suppliers, and its name was taken for a package's.
    if (target.kind === "pack") for (const warning of setup.warnings) screensOf(host).err.line(`legato: ${warning}`);
    const isUnknownWord = target.kind === "pack" && !flags.kind && /^[\w-]+$/.test(given);
    if (isUnknownWord && error instanceof LegatoError && error.message.includes("no such file or package"))
      throw new LegatoError(
        "usage",
        `No entry, file or installed package is named ${given}. For a server, give the full name that \`legato tools search ${given}\` shows. For a pack, go to the project and install it there with npm.`,
      );
    throw error;
  });
  const report = await enable(host, setup, { ...candidate, isNamed: target.kind === "pack" }, flags);
  if (flags.json) screensOf(host).out.json(report);
  return 0;
}

/** A server of `.mcp.json` is not in the lock. Only its definitions are recorded, in the state folder. */
async function acceptServer(host: Host, setup: Setup, server: Supplier, flags: InstallFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const { records } = setup.lock;
  const label = asData(labelOf(server));
  if (
    (flags.as ?? flags.read ?? flags.write ?? flags.host ?? flags.set ?? flags.secret ?? flags.secretStdin) !==
    undefined
  )
    throw new LegatoError(
      "usage",
      `The ${label} gets its name, settings and rights from its .mcp.json. Change them there.`,
    );
  const listing = await cancellable(host, (signal) => server.source.list(signal).finally(() => server.source.close()));
  const problems = listing.problems.map(setup.masked);
  if (listing.tools.length === 0) throw new LegatoError("usage", problems.join(" ") || `The ${label} has no tools.`);
  for (const problem of problems) err.line(`legato: ${problem}`);

  const record = records.read(server);
  const [tools, instructions] = [listing.tools.map(lockedToolOf), textOf(listing.instructions)];
  const before = {
    tools: Array.isArray(record) ? record : [],
    instructions: records.instructionsOf(server) ?? instructions,
  };
  // Its risks come from the user's own settings, so a tool that differs only there has not changed.
  const standings = standingsOf(server, listing.tools, before.tools);
  const unchanged = new Set(standings.flatMap(({ name, held }) => (held ? [] : name)));
  const changes = toolChanges(before, { tools, instructions }).filter(({ name }) => !unchanged.has(name));
  if (!flags.dryRun) records.accept(server, tools, instructions);
  if (flags.json) {
    const summaries = tools.map((tool) => summaryOf({ ...tool, source: "mcp", from: server.name }));
    out.json({ source: "mcp", from: server.name, tools: summaries, changes, problems, written: !flags.dryRun });
    return 0;
  }
  showChanges(out, changes);
  if (flags.dryRun) out.line("This was a dry run, so nothing was changed.");
  else if (!record) out.line(`Added the ${label}, with ${plural(tools.length, "tool")}.`);
  else if (changes.length > 0) out.line(`Accepted ${plural(changes.length, "change")} to the ${label}.`);
  else out.line(`The ${label} has not changed.`);
  return 0;
}
