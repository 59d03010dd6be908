import type { Environment } from "../../core/environment.ts";
import type { Boundaries, Confinement } from "../../core/policy.ts";
import type { Principal } from "../../core/tool.ts";
import type { ChangeSet } from "../../core/workspace.ts";
import type { FileWorkspace } from "../index.ts";
import type { Value } from "./credentials.ts";
import type { SandboxLimits } from "./limits.ts";
import type { Medium } from "./scratch.ts";

/** What stays the same for every command. */
export interface SandboxSetup {
  workspace: FileWorkspace;
  env: Environment;
  stateFolder?: string;
  boundaries?: Boundaries;
  /** What the settings of another folder of the project hide there, if it has any. */
  boundariesAt?(folder: string): Boundaries | undefined;
  readable: string[];
  limits: SandboxLimits;
  /** The machine is not the user's, so commands get nothing of it: no folder around the workspace, cache or port. */
  multiTenant?: boolean;
}

export interface CommandRequest {
  command: string;
  session: string;
  principal: Principal;
  /** The run's, on which a rule against reading may depend. */
  context?: unknown;
  /** Write straight to the workspace, even if there are overlays. */
  direct?: boolean;
  /** A person has let it run outside the sandbox. */
  unconfined?: boolean;
  /** Absolute paths that a person has let it read: files that are hidden by name, or anything outside. */
  reads?: string[];
  /** Analysis found that it only reads, and so it may have run unasked. It is held to that. */
  readOnly?: boolean;
  /** Changes that the workspace reports but that are not on disk. An overlay shows them to the command. */
  pending?: ChangeSet;
  /** Gets what the command could read of hidden files, besides those in `reads`, to mask in its output. */
  onRevealed?(values: Value[]): void;
  /** Gets the end of its output now and then while it runs, in whole lines and not yet masked. */
  onLines?(lines: string): void;
}

export interface Launch extends CommandRequest {
  /** It is a job. */
  background?: boolean;
  /** On a second attempt: the folders that it must be able to rename. */
  movable?: string[];
  /** An empty private folder, removed after the command. */
  folder(): string;
  /** A private folder that lasts as long as the session. */
  sessionFolder(): string;
  onOutput(chunk: Buffer): void;
  /** Asks for the command to be killed, with a sentence that says why. */
  onExcess(why: string): void;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Hosts that it reached through the proxy. */
  connected: string[];
  /** What the model should know about how the sandbox treated it. */
  notes: string[];
}

export interface Running {
  /** Resolves once none of its processes is left. */
  exit: Promise<Exit>;
  /** Signals every one of its processes. */
  kill(signal: "SIGTERM" | "SIGKILL"): void;
  /** On an overlay, what it changed. Throws a ToolError if that cannot be kept. */
  changes?(output: string): Promise<ChangeSet>;
  /** If its output shows that the overlay got in its way: forgets this attempt, and gives what the next one needs. */
  prepareRetry?(output: string): Promise<Pick<Launch, "movable"> | undefined>;
  /** Whether a hidden file has come within its reach since it started. If so it is stopped, and its output must be dropped. */
  isExposed?(): Promise<boolean>;
  /** Notes on the stand-ins that it met in git's history. */
  notesOn?(output: string): string[];
  /** Notes on where the sandbox was the cause of what it saw. `errors` is its output, if it may have failed. */
  explain?(errors: string): string[];
  /** Notes on a job that is still running. */
  notesSoFar?(): Promise<string[]>;
  /** The ports of this machine on which the user reaches the servers that it has started. */
  publishedPorts?(): Promise<number[]>;
}

/** One way to run commands. */
export interface Backend {
  confinement: Confinement;
  /** Where each command's own folder should be. On disk, by default. */
  medium?: Medium;
  /** Rejects if, and only if, the command did not begin. */
  start(launch: Launch): Promise<Running>;
  close?(): Promise<void>;
}
