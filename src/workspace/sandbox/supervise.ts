import { messageOf, ToolError } from "../../core/errors.ts";
import { commandWords, stopWords } from "../../core/wording/commands.ts";
import type { ChangeSet } from "../../core/workspace.ts";
import type { Backend, Exit, Launch, Running } from "./backend.ts";
import type { SandboxLimits } from "./limits.ts";

/** Between asking a command to stop and killing it. */
const graceMs = 500;

export interface Ending extends Exit {
  /** It ran on an overlay, so the workspace is as it was. */
  overlaid: boolean;
  /** Why it was killed, if it was. */
  stopped?: string;
  /** What it changed on its overlay, if it ran to its end. */
  staged?: ChangeSet;
  /** Why those changes cannot be kept. */
  refusal?: ToolError;
}

export interface CommandReport extends Ending {
  output: string;
}

/** One command from start to end, held to its limits on time and output. */
export class Supervised {
  readonly started: Promise<Running>;
  /** Without its changes, which are read only if this attempt is the one that counts. */
  readonly ending: Promise<Ending>;
  private running: Running | undefined;
  private stopped: string | undefined;
  private readonly timers: NodeJS.Timeout[] = [];

  constructor(
    backend: Backend,
    launch: Omit<Launch, "onExcess">,
    timeoutMs: number | undefined,
    limits: SandboxLimits,
  ) {
    let printed = 0;
    const onOutput = (chunk: Buffer) => {
      launch.onOutput(chunk);
      printed += chunk.length;
      if (printed > limits.outputBytes) this.stop(stopWords.output(limits.outputBytes));
    };
    const onExcess = (why: string) => {
      this.stopped ??= why;
      this.kill();
    };
    this.started = backend.start({ ...launch, onOutput, onExcess }).catch((error: unknown) => {
      throw new ToolError(commandWords.notStarted(messageOf(error)), { cause: error });
    });
    this.ending = this.started.then((running) => this.follow(running, timeoutMs));
  }

  stop(why: string): void {
    if (this.stopped) return;
    this.stopped = why;
    if (this.running) this.terminate(this.running);
  }

  kill(): void {
    this.running?.kill("SIGKILL");
  }

  private terminate(running: Running): void {
    running.kill("SIGTERM");
    this.timers.push(setTimeout(() => this.kill(), graceMs));
  }

  private async follow(running: Running, timeoutMs: number | undefined): Promise<Ending> {
    this.running = running;
    if (this.stopped) this.terminate(running);
    if (timeoutMs) this.timers.push(setTimeout(() => this.stop(stopWords.timeout(timeoutMs)), timeoutMs));
    const exit = await running.exit.finally(() => {
      this.running = undefined;
      for (const timer of this.timers) clearTimeout(timer);
    });

    return { ...exit, overlaid: running.changes !== undefined, stopped: this.stopped };
  }
}

export async function changesOf(running: Running, output: string): Promise<Pick<Ending, "staged" | "refusal">> {
  try {
    return { staged: await running.changes?.(output) };
  } catch (error) {
    return { refusal: error instanceof ToolError ? error : new ToolError(messageOf(error), { cause: error }) };
  }
}
