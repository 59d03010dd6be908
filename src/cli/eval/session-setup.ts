import { existsSync, writeFileSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import type { JournalRecord } from "../../core/journal/records.ts";
import type { Recording } from "../../replay/recording.ts";
import { loadSettings } from "../../settings/index.ts";
import { MCP_FILE, SETTINGS_FILE } from "../../settings/places.ts";
import { ProjectLock } from "../../tools/lock/project.ts";
import { packName } from "../../tools/packs/load.ts";
import type { Host } from "../host.ts";
import { localUser } from "../place.ts";
import type { Settings } from "../settings.ts";
import { DEFAULT_MAX_ROUNDS } from "./plan.ts";

interface Destination {
  /** The case's starting folder. */
  files: string;
  fromSuite(path: string): string;
  rounds: number;
}

/** How a session was set up, as a case's keys. Policies and packs are named where they stand, so that a fix counts. */
export function setupOf(host: Host, { info, records }: Recording, { files, fromSuite, rounds }: Destination) {
  const journal = records as JournalRecord[];
  const runs = journal.flatMap((record): Settings[] =>
    record.type === "run.started" || record.type === "run.resumed" ? [record.content.settings] : [],
  );
  const called = journal.flatMap((record) => (record.type === "call.settled" ? record.facts.tool : []));
  const ofAll = (key: "policy" | "tools" | "mcpConfig") => runs.flatMap((settings) => settings[key] ?? []);
  const root = info.workspace && existsSync(info.workspace.root) ? info.workspace.root : undefined;
  const { project } = loadSettings({ env: host.env, workspace: root });

  const [policy, mcpConfig] = [ofAll("policy"), ofAll("mcpConfig")];
  const isTrusted = project?.trust === "trusted";
  // A suite's files are trusted, so settings that are not go into the folder, where they can only tighten.
  if (project?.settings && (isTrusted || project.privileges.length === 0))
    policy.push(join(project.root, SETTINGS_FILE));
  else if (project?.settings && !existsSync(join(files, SETTINGS_FILE)))
    writeFileSync(join(files, SETTINGS_FILE), project.settings);
  if (project?.mcp && isTrusted && called.some((tool) => tool.startsWith("mcp__")))
    mcpConfig.push(join(project.root, MCP_FILE));
  const base = info.workspace?.root ?? host.cwd();
  const lock = new ProjectLock(base, host.env);
  const [shared, { pinned, unpinned }] = [lock.shared(), lock.personal()];
  const accepted = shared.flatMap(({ entry, isAccepted }) => (isAccepted ? entry : []));
  // Naming the lock would trust all of it. Its packs alone are named as files, so that a fix needs no new pin.
  const namesLock =
    accepted.length === shared.length &&
    accepted.some(({ kind, tools }) => kind !== "pack" && tools.some(({ name }) => called.includes(name)));
  const added = [...(namesLock ? [] : accepted), ...pinned.map(({ entry }) => entry)].filter(
    ({ kind }) => kind === "pack",
  );
  const packs = [...ofAll("tools"), ...[...added, ...unpinned].map(({ name }) => name)]
    .map((pack) => packName(pack, base))
    .map((name) => (name.startsWith("./") || isAbsolute(name) ? fromSuite(resolve(base, name)) : name));

  const listed = (names: string[]) => (names.length > 0 ? [...new Set(names)] : undefined);
  const started = journal.find((record) => record.type === "run.started");
  const { user, roles } = started?.facts.principal ?? {};
  // The command line's own user is whoever runs the suite.
  const isOfAnApplication = user !== undefined && (user !== localUser().user || roles !== undefined);
  return {
    workspace: info.workspace ? undefined : false,
    principal: isOfAnApplication ? { user: String(user), roles } : undefined,
    sandbox: runs.at(-1)?.sandbox,
    reasoningCalls: runs.some(({ reasoningCalls }) => reasoningCalls) || undefined,
    guidance: called.includes("load_skill") || undefined,
    maxRounds: rounds > DEFAULT_MAX_ROUNDS ? rounds : undefined,
    policy: listed(policy.map(fromSuite)),
    mcpConfig: listed(mcpConfig.map(fromSuite)),
    lock: namesLock ? fromSuite(lock.file) : undefined,
    tools: listed(packs),
  };
}
