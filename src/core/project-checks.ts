import type { Tool } from "./tool.ts";
import type { ChangeSet } from "./workspace.ts";

// No registered tool can have a colon in its name, so neither a model nor a host's own tool can pass for one of these.
export const FORMAT = "project:format";
export const CHECK = "project:check";
/** The same command on the workspace as it was before the run. */
export const BASELINE = "project:baseline";
export const CHECK_TOOLS = [FORMAT, CHECK, BASELINE];

export function isCheckTool(name: string): boolean {
  return CHECK_TOOLS.includes(name);
}

/** A check can run code that the model wrote, so a rule or a stop on `run_command` holds for it too. */
export function namesFor(tool: string): string[] {
  return isCheckTool(tool) ? [tool, "run_command"] : [tool];
}

/** A check or a formatter from the settings. */
export interface ProjectCheck {
  /** Names it in the journal. */
  id: string;
  tool: typeof FORMAT | typeof CHECK;
  /** The command. If it holds `{files}`, it is run on the changed files only. */
  run: string;
  shell: "posix" | "cmd";
  timeoutMs: number;
  matches(path: string): boolean;
}

/** The arguments of the three tools. */
export type CheckArguments = { command: string; files?: string[]; timeout_ms: number };

export interface ProjectChecks {
  /** Formatters first. */
  all: ProjectCheck[];
  /** Whether a command can be shown other contents than the workspace's, and have its changes discarded. */
  hasOverlay(): Promise<boolean>;
  /** `toStart` gives the changes that lead back to the workspace as it was before the run. */
  tools(toStart: () => Promise<ChangeSet>): ReadonlyMap<string, Tool>;
}
