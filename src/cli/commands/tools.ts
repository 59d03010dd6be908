import { LegatoError } from "../../core/errors.ts";
import { suggestion } from "../../core/suggestion.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { everyAcceptedEntry } from "../../tools/lock/accepted.ts";
import type { LockEntry } from "../../tools/lock/entry.ts";
import { installerOf } from "../../tools/lock/installers.ts";
import { deleteCodeOf } from "../../tools/mcp-registry/unused-code.ts";
import { definitionText, differenceOf } from "../../tools/packs/definition.ts";
import { labelOf } from "../../tools/packs/hold.ts";
import { type Host, screensOf } from "../host.ts";
import { accountsOf } from "../tools/accounts.ts";
import { asData, describeEntry, reviewOf, showRights, showTools } from "../tools/review.ts";
import {
  everyTool,
  type ListedTool,
  namedIn,
  notAdded,
  type Setup,
  setUp,
  setUpToChange,
  summaryOf,
  type ToolsFlags,
} from "./tools-inventory.ts";

export async function list(host: Host, flags: ToolsFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const setup = setUp(host, flags);
  const { tools, problems } = await everyTool(host, setup);
  const servers = setup.suppliers.flatMap(({ name, confinement }) => (confinement ? { name, confinement } : []));
  for (const problem of problems) err.line(`legato: ${problem}`);
  if (flags.json) {
    out.json({ tools: tools.map(summaryOf), servers, problems });
    return 0;
  }
  const rows = tools.map((tool) => {
    const { name, version, definition, held = "no" } = tool;
    return [`${name}@${version}`, sourceOf(tool), definition.risk, definition.feedback, held].map(asData);
  });
  out.table([["Tool", "Source", "Risk", "Feedback", "Held"], ...rows]);
  for (const { name, confinement } of servers) out.line(`The MCP server ${asData(name)} is ${confinement}.`);
  for (const command of new Set(tools.flatMap(({ held, acceptCommand }) => (held && acceptCommand) || []))) {
    out.line(`\`legato tools show <name>\` shows why a tool is held, and \`${command}\` accepts it.`);
  }
  return 0;
}

export async function show(host: Host, name: string, flags: ToolsFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const setup = setUp(host, flags);
  const { tools, problems } = await everyTool(host, setup);
  for (const problem of problems) err.line(`legato: ${problem}`);
  const tool = tools.find((one) => [one.name, `${one.name}@${one.version}`].includes(name));
  if (!tool) {
    const entries = [...setup.installed, ...setup.untrusted].map(({ entry }) => entry);
    const entry = namedIn(entries, name, setup.root);
    if (entry) return showEntry(host, setup, entry, flags);
    const near = suggestion(
      name,
      [...tools, ...entries].map((one) => asData(one.name)),
    );
    const remedy = near.startsWith("Did you mean") ? near : "`legato tools list` shows them all.";
    throw new LegatoError("usage", `No tool is named ${name}. ${remedy}`);
  }
  const { definition, accepted, held, acceptCommand } = tool;
  const difference = held && differenceOf(accepted, definition);
  if (flags.json) {
    out.json({ ...summaryOf(tool), definition, accepted, difference });
    return 0;
  }
  out.line(asData(`${tool.name}@${tool.version}, ${sourceOf(tool)}`), "bold");
  out.write(definitionText(definition));
  if (held) out.line(`Held (${held}).${acceptCommand ? ` \`${acceptCommand}\` accepts it.` : ""}`, "yellow");
  if (accepted && difference) out.diff(difference);
  return 0;
}

async function showEntry(host: Host, { root }: Setup, entry: LockEntry, flags: ToolsFlags): Promise<number> {
  const { out } = screensOf(host);
  const description = describeEntry(await installerOf(entry.kind, { root, env: host.env }), entry);
  if (flags.json) out.json(reviewOf(entry, entry, description));
  else {
    showRights(out, entry, { description });
    showTools(out, entry);
  }
  return 0;
}

export async function remove(host: Host, given: string, flags: ToolsFlags): Promise<number> {
  const { out } = screensOf(host);
  const setup = setUpToChange(host, flags);
  const { root, lock, suppliers } = setup;
  // A pull may have dropped an entry whose secrets and sign-in this machine still has.
  const added =
    namedIn([...setup.locked, ...suppliers.filter(({ kind }) => kind === "pack")], given, root) ??
    lock.acceptances.read(given)?.entry;
  const removed = added ?? { kind: "mcp" as const, name: given.replace(/^mcp:/, "") };
  if (added) await removeEntry(host, setup, added.name);
  else if (!lock.records.forget(removed)) throw notAdded(setup, given);

  const stillConfigured = !added && suppliers.some(({ kind, name }) => kind === "mcp" && name === removed.name);
  const label = asData(labelOf(removed));
  if (flags.json) out.json({ source: removed.kind, removed: removed.name, stillConfigured });
  else if (!stillConfigured) out.line(`Removed the ${label}.`);
  else out.line(`Forgot the ${label}. It is still configured, so its next use records it as it then is.`);
  return 0;
}

async function removeEntry(host: Host, setup: Setup, name: string): Promise<void> {
  const state = stateFolder(host.env);
  const acceptance = setup.lock.acceptances.read(name);
  const accepted = [acceptance?.entry ?? [], acceptance?.previous ?? []].flat();
  const accounts = await accountsOf(host, setup, accepted);
  await setup.lock.remove(name);
  // Projects share a sign-in.
  const isUsedElsewhere = everyAcceptedEntry(state).some(
    (other) => other.name === name && other.origin === acceptance?.entry.origin,
  );
  if (!isUsedElsewhere) for (const account of accounts) await account.signOut();
  deleteCodeOf(state, [...setup.locked.filter((entry) => entry.name === name), ...accepted]);
}

function sourceOf({ source, from }: ListedTool): string {
  return from === undefined ? source : `${source} ${from}`;
}
