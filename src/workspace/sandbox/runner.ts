import { messageOf, ToolError } from "../../core/errors.ts";
import type { Confinement } from "../../core/policy.ts";
import { commandWords, jobWords, stopWords } from "../../core/wording/commands.ts";
import type { Backend, CommandRequest, SandboxSetup } from "./backend.ts";
import { chooseBackend } from "./choose-backend.ts";
import { Jobs, keyOf, type Owner } from "./jobs.ts";
import { OutputBuffer } from "./output-buffer.ts";
import { removeTree, Scratch } from "./scratch.ts";
import { SpillFile } from "./spill-file.ts";
import { type CommandReport, Supervised } from "./supervise.ts";

const keptBytesAtEachEnd = 1024 * 1024;

export async function openRunner(setup: SandboxSetup, kind: "auto" | "none"): Promise<Runner> {
  const scratch = new Scratch(setup);
  return new Runner(setup, scratch, await chooseBackend(setup, kind, scratch));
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
    if (cancel.aborted) throw new ToolError(commandWords.notStarted(messageOf(cancel.reason)));
    const output = new OutputBuffer(keptBytesAtEachEnd);
    const { command, over } = this.launch(request, timeoutMs, (chunk) => output.push(chunk));
    const onCancel = () => command.stop(stopWords.cancelled);
    cancel.addEventListener("abort", onCancel);
    try {
      return { ...(await over), output: output.text() };
    } finally {
      cancel.removeEventListener("abort", onCancel);
    }
  }

  async startJob(request: CommandRequest, id: string, timeoutMs?: number): Promise<void> {
    const { jobs: most } = this.setup.limits;
    if (this.jobs.list(request).filter((job) => !job.ending).length >= most)
      throw new ToolError(jobWords.tooMany(most));
    this.refuseIfClosed();
    const spill = new SpillFile(this.sessionFolder(keyOf(request)));
    const { command, over } = this.launch({ ...request, direct: true }, timeoutMs, (chunk) => spill.push(chunk));
    const ending = over.finally(() => spill.close());
    await Promise.race([command.started, ending]);
    this.jobs.add(request, { id, command: request.command, spill, ending, stop: () => command.stop(jobWords.stopped) });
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
    await this.stopAll(() => true);
    await this.scratch.close();
  }

  private refuseIfClosed(): void {
    if (this.closed) throw new ToolError(commandWords.notStarted(commandWords.closed));
  }

  private launch(request: CommandRequest, timeoutMs: number | undefined, onOutput: (chunk: Buffer) => void) {
    this.refuseIfClosed();
    const key = keyOf(request);
    let folder: string | undefined;
    const places = {
      folder: () => {
        folder ??= this.scratch.newFolder(this.backend.medium);
        return folder;
      },
      sessionFolder: () => this.sessionFolder(key),
    };
    const command = new Supervised(this.backend, { ...request, ...places, onOutput }, timeoutMs, this.setup.limits);
    const release = this.scratch.beforeExit(() => command.kill());
    const over = command.ending.finally(() => {
      release();
      if (folder) this.scratch.discard(folder);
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
