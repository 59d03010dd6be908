import type { Environment } from "../../core/environment.ts";
import type { Boundaries, Confinement } from "../../core/policy.ts";
import type { FileWorkspace } from "../index.ts";
import type { CommandRequest } from "./backend.ts";
import type { JobOptions, JobReading, JobReport, Owner } from "./jobs.ts";
import { defaultLimits, type SandboxLimits } from "./limits.ts";
import type { Runner } from "./runner.ts";
import type { CommandReport } from "./supervise.ts";

export type { CommandReport, JobReport };

export interface SandboxOptions {
  workspace: FileWorkspace;
  env: Environment;
  kind: "auto" | "none";
  /** Commands cannot read it. It holds their temporary folders, unless it lies inside the workspace. */
  stateFolder?: string;
  boundaries?: Boundaries;
  boundariesAt?(folder: string): Boundaries | undefined;
  /** More folders that commands may read. */
  readable?: string[];
  limits?: Partial<SandboxLimits>;
  multiTenant?: boolean;
}

/** Runs commands, as tightly confined as this machine allows. Failures are ToolErrors. */
export interface Sandbox {
  /** Probed on first use, once. */
  confinement(): Promise<Confinement>;
  run(request: CommandRequest, timeoutMs: number, cancel: AbortSignal): Promise<CommandReport>;
  /** Starts a direct command that outlives its call. */
  startJob(request: CommandRequest, options: JobOptions): Promise<void>;
  listJobs(owner: Owner): Promise<JobReport[]>;
  /** A job's state, and its output since it was last read. */
  readJob(owner: Owner, id: string, options: JobReading): Promise<JobReport & { output: string }>;
  /** Stops one session's commands and jobs, and removes its temporary folder. */
  endSession(owner: Owner): Promise<void>;
  /** The same for every session. */
  close(): Promise<void>;
}

/** Loads and starts nothing until it is first used. */
export function createSandbox({ kind, readable = [], limits, ...rest }: SandboxOptions): Sandbox {
  const setup = { ...rest, readable, limits: { ...defaultLimits, ...limits } };
  let loaded: Promise<Runner> | undefined;
  const runner = () => {
    loaded ??= import("./runner.ts").then(({ openRunner }) => openRunner(setup, kind));
    return loaded;
  };
  return {
    confinement: async () => (await runner()).confinement,
    run: async (request, timeoutMs, cancel) => (await runner()).run(request, timeoutMs, cancel),
    startJob: async (request, options) => (await runner()).startJob(request, options),
    listJobs: async (owner) => (await loaded)?.jobs.list(owner) ?? [],
    readJob: async (owner, id, options) => (await runner()).jobs.read(owner, id, options),
    endSession: async (owner) => (await loaded)?.endSession(owner),
    close: async () => (await loaded)?.close(),
  };
}
