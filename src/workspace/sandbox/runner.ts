import { messageOf, ToolError } from "../../core/errors.ts";
import type { Confinement } from "../../core/policy.ts";
import { commandWords, jobWords, stopWords } from "../../core/wording/commands.ts";
import type { Backend, CommandRequest, Launch, Running, SandboxSetup } from "./backend.ts";
import { chooseBackend, unconfined } from "./choose-backend.ts";
import { hintsFor } from "./hints.ts";
import { type JobOptions, Jobs, keyOf, type Owner } from "./jobs.ts";
import { LiveOutput } from "./live-output.ts";
import { OutputBuffer } from "./output-buffer.ts";
import { Reach } from "./reach.ts";
import { removeTree, Scratch } from "./scratch.ts";
import { SpillFile } from "./spill-file.ts";
import { type CommandReport, changesOf, type Ending, Supervised } from "./supervise.ts";

const keptBytesAtEachEnd = 1024 * 1024;
const manyChanges = 1000;

type Request = CommandRequest & Pick<Launch, "background" | "movable">;

export async function openRunner(setup: SandboxSetup, kind: "auto" | "none"): Promise<Runner> {
  const reach = new Reach(setup);
  const scratch = new Scratch(setup, reach);
  return new Runner(setup, scratch, await chooseBackend(setup, kind, reach, scratch));
}

/** Keeps track of every command and folder, so that none outlasts its session. */
export class Runner {
  readonly confinement: Confinement;
  readonly jobs = new Jobs();
  /** Each command that is not over yet, with its session's key and the promise of its clean-up. */
  private readonly live = new Map<Supervised, { key: string; over: Promise<unknown> }>();
  private readonly sessionFolders = new Map<string, string>();
  private closed = false;

  constructor(
    private readonly setup: SandboxSetup,
    private readonly scratch: Scratch,
    private readonly backend: Backend,
  ) {
    this.confinement = backend.confinement;
  }

  async run(request: CommandRequest, timeoutMs: number, cancel: AbortSignal): Promise<CommandReport> {
    const startedAt = performance.now();
    // A job's server could hand a new hidden file to this command.
    await this.jobs.stopExposed(request);
    const first = await this.attempt(request, timeoutMs, cancel);
    if (!first.retry) return first;
    const timeLeftMs = Math.max(1, Math.round(timeoutMs - (performance.now() - startedAt)));
    return this.attempt({ ...request, ...first.retry }, timeLeftMs, cancel);
  }

  async startJob(request: CommandRequest, { id, timeoutMs, mask }: JobOptions): Promise<void> {
    const { jobs: most } = this.setup.limits;
    if (this.jobs.running(request) >= most) throw new ToolError(jobWords.tooMany(most));
    this.refuseIfClosed();
    const spill = new SpillFile(this.sessionFolder(keyOf(request)));
    const job = { ...request, direct: true, background: true };
    const { command, over } = this.launch(
      job,
      timeoutMs,
      (chunk) => spill.push(chunk),
      async (ending) => ending,
    );
    const ending = over.finally(() => spill.close());
    await Promise.race([command.started, ending]);
    const running = await command.started;
    const { notesSoFar, publishedPorts, isExposed } = running;
    const explain = (errors: string) => this.explain(job, running, errors);
    const stop = () => command.stop(jobWords.stopped);
    this.jobs.add(request, {
      id,
      command: request.command,
      spill,
      ending,
      notesSoFar,
      publishedPorts,
      isExposed,
      explain,
      mask,
      stop,
    });
  }

  async endSession(owner: Owner): Promise<void> {
    const key = keyOf(owner);
    await this.stopAll((other) => other === key);
    this.jobs.forget(owner);
    const folder = this.sessionFolders.get(key);
    this.sessionFolders.delete(key);
    if (folder) await removeTree(folder);
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([this.stopAll(() => true), this.backend.close?.()]);
    await this.scratch.close();
  }

  private refuseIfClosed(): void {
    if (this.closed) throw new ToolError(commandWords.notStarted(commandWords.closed));
  }

  /** An attempt that touched nothing but its overlay can be thrown away, and made again as `retry` says. */
  private async attempt(request: Request, timeoutMs: number, cancel: AbortSignal) {
    if (cancel.aborted) throw new ToolError(commandWords.notStarted(messageOf(cancel.reason)));
    const buffer = new OutputBuffer(keptBytesAtEachEnd);
    const report = async (ending: Ending, running: Running): Promise<CommandReport & { retry?: Partial<Request> }> => {
      if (await running.isExposed?.()) return { ...ending, stopped: stopWords.appeared, output: "" };
      const output = buffer.text();
      if (ending.stopped) return { ...ending, output };
      const retry = ending.connected.length === 0 ? await running.prepareRetry?.(output) : undefined;
      if (retry) return { ...ending, output, retry };
      // A pipe or a later command can hide a failure from the exit code.
      const mayHaveFailed = ending.code !== 0 || (!request.readOnly && /[|;\n]/.test(request.command.trim()));
      const notes = [...ending.notes, ...this.explain(request, running, mayHaveFailed ? output : "")];
      const changes = await changesOf(running, output);
      if (!changes.refusal) notes.push(...(running.notesOn?.(output) ?? []));
      return { ...ending, ...changes, notes, output };
    };
    const mayShow = async (): Promise<boolean> => !(await (await command.started).isExposed?.());
    const live = request.onLines && new LiveOutput(request.onLines, mayShow);
    const onOutput = (chunk: Buffer) => {
      buffer.push(chunk);
      live?.push(chunk);
    };
    const { command, over } = this.launch(request, timeoutMs, onOutput, report);
    const onCancel = () => command.stop(stopWords.cancelled);
    cancel.addEventListener("abort", onCancel);
    return over.finally(() => {
      live?.end();
      cancel.removeEventListener("abort", onCancel);
    });
  }

  private explain({ unconfined }: Request, running: Running, errors: string): string[] {
    if (unconfined || !this.confinement.confined) return [];
    return [
      ...(running.explain?.(errors) ?? []),
      ...hintsFor(errors, { listsHosts: !!this.setup.boundaries?.listsHosts }),
    ];
  }

  /** `conclude` runs once the command has ended, and before its folder is removed. */
  private launch<Result extends Ending>(
    request: Request,
    timeoutMs: number | undefined,
    onOutput: (chunk: Buffer) => void,
    conclude: (ending: Ending, running: Running) => Promise<Result>,
  ) {
    this.refuseIfClosed();
    const key = keyOf(request);
    const backend = request.unconfined ? unconfined(this.setup, true, "") : this.backend;
    let folder: string | undefined;
    const places = {
      folder: () => {
        folder ??= this.scratch.newFolder(backend.medium);
        return folder;
      },
      sessionFolder: () => this.sessionFolder(key),
    };
    const command = new Supervised(backend, { ...request, ...places, onOutput }, timeoutMs, this.setup.limits);
    const release = this.scratch.beforeExit(() => command.kill());
    let changes = 0;
    const over = command.ending
      .then(async (ending) => {
        const result = await conclude(ending, await command.started);
        changes = result.staged?.changes.length ?? 0;
        return result;
      })
      .finally(() => {
        release();
        if (folder) this.scratch.discard(folder, changes > manyChanges);
        this.live.delete(command);
      });
    this.live.set(command, { key, over });
    return { command, over };
  }

  private sessionFolder(key: string): string {
    const folder = this.sessionFolders.get(key) ?? this.scratch.newFolder();
    this.sessionFolders.set(key, folder);
    return folder;
  }

  private async stopAll(matches: (key: string) => boolean): Promise<void> {
    const chosen = [...this.live].filter(([, { key }]) => matches(key));
    for (const [command] of chosen) command.stop(stopWords.cancelled);
    await Promise.allSettled(chosen.map(([, { over }]) => over));
  }
}
