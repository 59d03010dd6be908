import { resolve } from "node:path";
import { DEFAULT_OUTPUT_POLICY } from "../core/executor/output.ts";
import type { JsonObject } from "../core/json.ts";
import { isGitRecord } from "../core/paths.ts";
import type { Effect, ExecutingTool } from "../core/tool.ts";
import { analyseCommand } from "../policy/commands/index.ts";
import { BUILT_IN, sampleCall } from "../policy/sample.ts";
import { isSettingsPath } from "../policy/sensitive.ts";
import { pathFrom } from "../system/paths.ts";
import { shellWord } from "../system/shell-word.ts";
import type { FileWorkspace } from "../workspace/index.ts";
import type { HostCall } from "./event.ts";
import { namedFiles } from "./named-files.ts";

export interface Surroundings {
  workspace: FileWorkspace;
  home: string;
  hides(path: string): boolean;
  policyFiles: string[];
}

/** The command as it would be written at the workspace's root. */
export function commandOf({ command, cwd }: JsonObject): string {
  return typeof cwd === "string" ? `cd ${shellWord(cwd)} || exit\n${command}` : String(command);
}

export function onlyReads({ tool, args }: HostCall): boolean {
  return tool === "run_command" && analyseCommand(String(args.command), {}).readOnly;
}

/** What the gate needs to know of a call that its agent will run. Throws if the call does not say what it touches. */
export function hostedTool(call: HostCall, surroundings: Surroundings): ExecutingTool {
  const { tool: name, args } = call;
  const { risk, effects } = sampleCall(call);
  return {
    ...{ name, version: "1", description: "", source: "local", schema: {}, body: [], feedback: "informative" },
    ...{ risk, parallelSafe: false, recovery: "never", timeoutMs: 10_000, outputPolicy: DEFAULT_OUTPUT_POLICY },
    // The agent has never been shown Legato's placeholders, so whatever looks like one is its own text.
    quotesPlaceholders: true,
    validate: (given) => given,
    effects: () => (name === "run_command" ? commandEffects(args, surroundings) : effects),
    preview: () => previewOf(call),
    isContained: () => onlyReads(call),
    execute: () => Promise.reject(new Error(`${name} is run by its agent.`)),
  };
}

/** A command that names a hidden file asks to read it, and one that may change settings or git's files writes them. */
function commandEffects(args: JsonObject, { workspace, home, hides, policyFiles }: Surroundings): Effect[] {
  const { parts } = analyseCommand(String(args.command), {});
  const named = namedFiles(parts, resolve(workspace.root, String(args.cwd ?? ".")), home).map((file) => ({
    ...file,
    path: file.exists ? workspace.resolve(file.path, "read") : pathFrom(workspace.root, file.path),
  }));
  const reads = [...new Set(named.flatMap(({ path, exists }) => (exists && hides(path) ? path : [])))];
  const isGuarded = (path: string) => isSettingsPath(path) || policyFiles.includes(path) || isGitRecord(path);
  const writes = new Set(named.flatMap(({ path, mayChange }) => (mayChange && isGuarded(path) ? path : [])));
  return [
    { kind: "command", command: commandOf(args), direct: true, ...(reads.length > 0 && { reads }) },
    ...[...writes].map((path): Effect => ({ kind: "write", path })),
  ];
}

/** An empty preview makes the gate show the arguments as they are. */
function previewOf({ tool, args }: HostCall): string {
  if (tool === "run_command") return commandOf(args);
  const marked = (mark: string, text: unknown) =>
    typeof text === "string" ? text.replace(/\n$/, "").replace(/^/gm, mark) : [];
  const lines = [marked("-", args.old_text), marked("+", args.new_text ?? args.content), marked("", args.patch)].flat();
  const isEdit = Object.hasOwn(BUILT_IN, tool) && lines.length > 0;
  return isEdit ? [args.path ?? `${args.source} → ${args.destination}`, ...lines].join("\n") : "";
}
