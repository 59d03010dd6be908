import { messageOf, ToolError } from "../../core/errors.ts";
import type { Principal } from "../../core/tool.ts";
import { jobWords } from "../../core/wording/commands.ts";
import type { SpillFile } from "./spill-file.ts";
import type { Ending } from "./supervise.ts";

export interface Owner {
  session: string;
  principal: Principal;
}

export interface JobReport {
  id: string;
  command: string;
  /** Absent while it runs. */
  ending?: Ending;
}

interface Job {
  id: string;
  command: string;
  spill: SpillFile;
  ending: Promise<Ending>;
  stop(): void;
}

export function keyOf({ session, principal }: Owner): string {
  return JSON.stringify([principal.tenant, session]);
}

/** Background jobs, each known only to the session that started it. */
export class Jobs {
  private readonly sessions = new Map<string, Map<string, { job: Job; report: JobReport; over: Promise<void> }>>();

  add(owner: Owner, job: Job): void {
    const report: JobReport = { id: job.id, command: job.command };
    const over = job.ending.then(
      (ending) => {
        report.ending = ending;
      },
      (error: unknown) => {
        report.ending = {
          code: null,
          signal: null,
          connected: [],
          notes: [],
          overlaid: false,
          stopped: messageOf(error),
        };
      },
    );
    const jobs = this.sessions.get(keyOf(owner)) ?? new Map();
    this.sessions.set(keyOf(owner), jobs.set(job.id, { job, report, over }));
  }

  list(owner: Owner): JobReport[] {
    return [...(this.sessions.get(keyOf(owner))?.values() ?? [])].map(({ report }) => ({ ...report }));
  }

  async read(owner: Owner, id: string, { stop }: { stop: boolean }): Promise<JobReport & { output: string }> {
    const found = this.sessions.get(keyOf(owner))?.get(id);
    if (!found) throw new ToolError(jobWords.unknown(id));
    if (stop) {
      found.job.stop();
      await found.over;
    }
    return { ...found.report, output: found.job.spill.takeNew() };
  }

  forget(owner: Owner): void {
    this.sessions.delete(keyOf(owner));
  }
}
