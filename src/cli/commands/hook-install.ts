import { existsSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createTwoFilesPatch } from "diff";
import { LegatoError } from "../../core/errors.ts";
import type { JsonObject } from "../../core/json.ts";
import { AGENTS, type AgentName } from "../../hooks/agents/index.ts";
import type { Agent } from "../../hooks/event.ts";
import { withHooks, withoutHooks } from "../../hooks/settings-file.ts";
import { DEFAULT_WAIT_SECONDS, type HookFlags, projectAround, settingsFor } from "../../hooks/setup.ts";
import { homeOf } from "../../settings/places.ts";
import { isInside, pathFrom, realPath } from "../../system/paths.ts";
import { decodeText, encodeText, plainUtf8 } from "../../workspace/encoding.ts";
import { readInputFile } from "../../workspace/input-files.ts";
import { commandLine, flagsOf } from "../hook-command.ts";
import { type Host, screensOf } from "../host.ts";

type InstallFlags = HookFlags & { project?: boolean; dryRun?: boolean };

/** The agent must wait longer than the hook does. */
const MARGIN_SECONDS = 10;
/** Codex allows no more at the end of a session. */
const END_SECONDS = 3;
/** For when Legato cannot even start, or is killed. Gemini CLI blocks a call only if something is printed too. */
const OR_BLOCK = " || { echo 'Legato could not check this call, so it was not run.' >&2; exit 2; }";

export function install(host: Host, name: AgentName, given: InstallFlags): number {
  const agent = AGENTS[name];
  const { out, err } = screensOf(host);
  const root = projectAround(resolve(host.cwd(), given.dir ?? "."), host.env);
  const policy = given.policy?.map((file) => resolve(host.cwd(), file));
  const flags = { ...given, policy: given.project ? policy?.map((file) => sharedPath(root, file)) : policy };
  // Settings that cannot be read would block every call.
  const { warnings } = settingsFor(agent, flags, root, host.env);
  const isDone = change(host, agent, flags, (file, text) => withHooks(file, text, agent, hooksFor(agent, flags)));
  for (const warning of warnings) err.line(`legato: ${warning}`);
  if (!isDone) return 0;
  if (flags.observe) out.line("It only observes: verdicts are recorded, and nothing is blocked.");
  out.line(agent.settings.nextStep);
  return 0;
}

export function uninstall(host: Host, name: AgentName, flags: InstallFlags): number {
  change(host, AGENTS[name], flags, (file, text) => withoutHooks(file, text, AGENTS[name]));
  return 0;
}

/** A hook reads a relative path from the project's root. */
function sharedPath(root: string, file: string): string {
  if (isInside(realPath(file), root)) return pathFrom(root, realPath(file));
  throw new LegatoError("usage", `${file} is outside the project, so others would not have it. Move it into ${root}.`);
}

function hooksFor(agent: Agent, flags: InstallFlags): Record<string, JsonObject> {
  // An agent that does not name its project starts its hooks there.
  const dir = agent.projectVariable ? undefined : ".";
  // A project's settings are shared, so they name no path of this machine.
  const command = commandLine([agent.name, ...flagsOf({ ...flags, dir })], flags.project);
  const hooks = Object.entries(agent.events).map(([event, kind]) => {
    const blocks = kind === "before" && !flags.observe;
    const seconds = kind === "end" ? END_SECONDS : (flags.wait ?? DEFAULT_WAIT_SECONDS) + MARGIN_SECONDS;
    const orBlock = blocks && process.platform !== "win32" ? OR_BLOCK : "";
    return [event, { type: "command", command: command + orBlock, ...agent.settings.options(seconds, blocks) }];
  });
  return Object.fromEntries(hooks);
}

/** Shows the edit and, unless this is a dry run, makes it. True if it did. */
function change(host: Host, agent: Agent, flags: InstallFlags, edit: (file: string, text: string) => string): boolean {
  const { out } = screensOf(host);
  const file = flags.project
    ? join(resolve(host.cwd(), flags.dir ?? "."), agent.settings.ofProject)
    : agent.settings.ofUser(host.env, homeOf(host.env));
  const found = existsSync(file) ? decodeText(readInputFile(file)) : { ...plainUtf8, text: "" };
  if (!found) throw new LegatoError("usage", `${file} is not text. Nothing was changed.`);
  const before = found.text;
  const after = edit(file, before);
  if (after === before) {
    out.line(`${file} needs no change.`);
    return false;
  }
  out.diff(
    createTwoFilesPatch(file, file, before, after, undefined, undefined, { context: 1 }).replace(
      /^[\s\S]*?(?=^---)/m,
      "",
    ),
  );
  if (flags.dryRun) {
    out.line("Dry run: nothing was changed.");
    return false;
  }
  // Settings are often a link into a repository of dotfiles, which must stay one.
  const real = realPath(file);
  if (real === resolve(file) && /^\s*\{\s*\}\s*$/.test(after)) rmSync(real);
  else replace(real, encodeText(after, found) ?? after);
  out.line(`Changed ${file}.`);
  return true;
}

function replace(file: string, content: string | Uint8Array): void {
  mkdirSync(dirname(file), { recursive: true });
  const temporary = `${file}.${process.pid}.tmp`;
  writeFileSync(temporary, content, { mode: statSync(file, { throwIfNoEntry: false })?.mode, flush: true });
  renameSync(temporary, file);
}
