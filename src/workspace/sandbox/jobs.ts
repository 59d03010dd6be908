import { messageOf, ToolError } from "../../core/errors.ts";
import type { Principal } from "../../core/tool.ts";
import { jobWords, stopWords } from "../../core/wording/commands.ts";
import type { SpillFile } from "./spill-file.ts";
import type { Ending } from "./supervise.ts";

export interface Owner {
  session: string;
  principal: Principal;
}

export interface JobReport {
  id: string;
  command: string;
  /** What the model should know about how the sandbox treats it, such as where its ports are. */
  notes: string[];
  /** Where the user reaches its servers. Absent outside the sandbox, where nothing watches its ports. */
  ports?: number[];
  /** Absent while it runs. */
  ending?: Ending;
}

export interface JobOptions {
  id: string;
  timeoutMs?: number;
  /** Takes out of its output what the model may not read. */
  mask(output: string): string;
}

export interface JobReading {
  stop: boolean;
  /** Gives all the output that is kept, and leaves what is new for the next reader. */
  peek?: boolean;
}

interface Job extends JobOptions {
  command: string;
  spill: SpillFile;
  ending: Promise<Ending>;
  notesSoFar?(): Promise<string[]>;
  publishedPorts?(): Promise<number[]>;
  isExposed?(): Promise<boolean>;
  explain(errors: string): string[];
  stop(): void;
}

interface Entry {
  job: Job;
  report: Omit<JobReport, "notes">;
  over: Promise<void>;
}

export function keyOf({ session, principal }: Owner): string {
  return JSON.stringify([principal.tenant, session]);
}

/** Background jobs, each known only to the session that started it. */
export class Jobs {
  private readonly sessions = new Map<string, Map<string, Entry>>();

  add(owner: Owner, job: Job): void {
    const report: Entry["report"] = { id: job.id, command: job.command };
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

  list(owner: Owner): Promise<JobReport[]> {
    return Promise.all(this.of(owner).map(reportOn));
  }

  running(owner: Owner): number {
    return this.of(owner).filter(({ report }) => !report.ending).length;
  }

  async read(owner: Owner, id: string, { stop, peek }: JobReading): Promise<JobReport & { output: string }> {
    const found = this.sessions.get(keyOf(owner))?.get(id);
    if (!found) throw new ToolError(jobWords.unknown(id));
    if (stop) {
      found.job.stop();
      await found.over;
    }
    let report = await reportOn(found);
    let output = peek ? found.job.spill.peek(report.ending !== undefined) : found.job.spill.takeNew();
    // Checked after the output is taken, so that the check covers all of it.
    if (await found.job.isExposed?.()) {
      await found.over;
      [report, output] = [await reportOn(found), ""];
      if (report.ending) report.ending = { ...report.ending, stopped: stopWords.appeared };
    }
    const causes = report.ending?.code && output ? found.job.explain(output) : [];
    return { ...report, notes: [...report.notes, ...causes], output: found.job.mask(output) };
  }

  async stopExposed(owner: Owner): Promise<void> {
    for (const { job, report, over } of this.of(owner)) if (!report.ending && (await job.isExposed?.())) await over;
  }

  forget(owner: Owner): void {
    this.sessions.delete(keyOf(owner));
  }

  private of(owner: Owner): Entry[] {
    return [...(this.sessions.get(keyOf(owner))?.values() ?? [])];
  }
}

async function reportOn({ job, report }: Entry): Promise<JobReport> {
  const notes = report.ending?.notes ?? (await job.notesSoFar?.()) ?? [];
  const ports = report.ending ? undefined : await job.publishedPorts?.();
  return { ...report, notes, ...(ports && { ports }) };
}
