import { invalid } from "../../core/refusals.ts";
import type { Effect, ExecutingTool } from "../../core/tool.ts";
import { commandDescriptions, jobWords } from "../../core/wording/commands.ts";
import type { JobReport, Sandbox } from "../../workspace/sandbox/index.ts";
import { boolean, flatInput, string } from "../flat-input.ts";
import { commandOutput, statusOf, withNotes } from "./report.ts";

export function jobs(sandbox: Sandbox): ExecutingTool<{ id?: string; stop?: boolean }> {
  return {
    name: "jobs",
    version: "1",
    description: commandDescriptions.jobs,
    source: "local",
    ...flatInput({}, { id: string, stop: boolean }),
    // A session may always stop what it started.
    risk: "read",
    feedback: "informative",
    parallelSafe: false,
    recovery: "repeat",
    outputPolicy: commandOutput,
    timeoutMs: 60_000,
    body: [],
    effects: () => [],
    async execute({ id, stop = false }, context) {
      if (id === undefined) {
        if (stop) throw invalid(jobWords.needsId);
        const lines = (await sandbox.listJobs(context)).map((job) =>
          jobWords.line(job.id, job.command, [stateOf(job), ...(job.ending ? [] : job.notes)].join(" ")),
        );
        return { output: lines.join("\n") || jobWords.none };
      }
      const job = await sandbox.readJob(context, id, { stop });
      const { connected = [] } = job.ending ?? {};
      return {
        output: withNotes(job.output || jobWords.noNewOutput, [...job.notes, stateOf(job)]),
        ...(connected.length > 0 && { sideEffects: connected.map((host): Effect => ({ kind: "network", host })) }),
      };
    },
  };
}

function stateOf({ ending }: JobReport): string {
  if (!ending) return jobWords.running;
  return ending.stopped ? `[${ending.stopped}]` : statusOf(ending);
}
