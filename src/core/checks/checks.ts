import type { RunContext } from "../conversation/context.ts";
import { endingOf } from "../conversation/progress.ts";
import { ToolError } from "../errors.ts";
import { changesBetween, loadBlobs } from "../executor/snapshots.ts";
import { type Call, changesMadeBy } from "../journal/call.ts";
import type { CheckFinding } from "../journal/check-log.ts";
import type { RunState } from "../journal/rounds.ts";
import { isOutside } from "../paths.ts";
import { BASELINE, type ProjectCheck, type ProjectChecks } from "../project-checks.ts";
import type { Tool } from "../tool.ts";
import type { ChangeSet, Entry, FileChange } from "../workspace.ts";
import { type CheckCall, makeCheckCall } from "./check-call.ts";
import { commandFor, FILES, firstBatch } from "./command-line.ts";
import { argumentsOf, filesChangedBy, isComplete, isConclusive, uncheckedBy } from "./due.ts";
import { hasPassed, recordFinding } from "./findings.ts";

const MOST_REOPENINGS = 3;

/** Runs a project's formatters and checks between one run's rounds. What is still to do is read from the journal. */
export class Checks {
  private readonly tools: ReadonlyMap<string, Tool>;
  /** For each of the model's calls, the changed files that some check matches. Asking git about them takes time. */
  private readonly files = new Map<Call, string[]>();

  constructor(
    private readonly run: RunContext,
    private readonly current: RunState,
    private readonly project: ProjectChecks,
  ) {
    this.tools = project.tools(() => this.changesToStart());
  }

  /** Without an overlay the past cannot be shown to a command, so each check is run once before anything changes. */
  async takeBaselines(): Promise<void> {
    const { run, current, project } = this;
    const hasBegun = current.rounds.length > 0 || this.calls.some(({ check }) => !check);
    if (hasBegun || run.dryRun || run.mode === "read-only" || (await project.hasOverlay())) return;
    for (const check of project.all.filter(({ run: command }) => !command.includes(FILES))) {
      if (!run.signal.aborted && !this.baselineOf(check)) await this.call({ check, tool: BASELINE });
    }
  }

  /** Checks the changes so far, unless they may be half made. False if a cancel left some unchecked. */
  async runDue(): Promise<boolean> {
    const { run, current } = this;
    const round = current.rounds.at(-1);
    const ending = endingOf(current, run.limits);
    const atEnd = ending?.status === "done" || ending?.error?.code === "check";
    const goesOn = !ending && round && (isComplete(round) || current.checks.afterRound === round.number);
    if (!atEnd && !goesOn) return true;

    await this.findChangedFiles();
    for (const check of this.project.all) {
      for (let step = this.nextStep(check, atEnd); step; step = this.nextStep(check, atEnd)) {
        if (run.signal.aborted) return false;
        await step();
      }
    }
    return true;
  }

  private get calls(): Call[] {
    return this.current.checks.history.filter((entry) => entry !== "resumed");
  }

  private nextStep(check: ProjectCheck, atEnd: boolean): (() => Promise<unknown>) | undefined {
    const log = this.current.checks;
    const unjudged = this.callsOf(check, check.tool).find((call) => !hasPassed(call) && !log.verdicts.has(call.id));
    if (unjudged) return () => this.judge(check, unjudged);

    const unchecked = uncheckedBy(check, log, (call) => this.files.get(call) ?? [], atEnd);
    if (!unchecked) return undefined;
    const { parent } = unchecked;
    if (!check.run.includes(FILES)) return () => this.call({ check, tool: check.tool, parent });
    const files = firstBatch(
      check,
      unchecked.files.filter((path) => this.isFile(path)),
    );
    return files.length > 0 ? () => this.call({ check, tool: check.tool, files, parent }) : undefined;
  }

  /** With an overlay, the baseline is taken only once there is a failure to compare it with. */
  private async judge(check: ProjectCheck, failure: Call): Promise<void> {
    const start = this.netChanges();
    const files = argumentsOf(failure).files?.filter((path) => start.get(path)?.before?.kind === "file");
    const baseline = this.baselineOf(check, files);
    const canCompare = failure.settlement?.outcome === "ok" && files?.length !== 0;
    if (!baseline && canCompare && (await this.project.hasOverlay())) {
      await this.call({ check, tool: BASELINE, files, parent: failure.id });
      return;
    }
    await recordFinding(this.run, failure, baseline, this.effectOfFailure());
    await this.run.journal.commit();
  }

  private effectOfFailure(): CheckFinding["effect"] {
    const { current, run } = this;
    if (!endingOf(current, run.limits)) return "continues";
    const mayReopen = current.checks.reopenings < MOST_REOPENINGS && current.rounds.length < run.limits.maxRounds;
    return mayReopen ? "reopens" : "ends";
  }

  private call(request: CheckCall): Promise<Call> {
    return makeCheckCall(this.run, this.tools, request);
  }

  private callsOf({ id }: ProjectCheck, tool: string): Call[] {
    return this.calls.filter((call) => call.check === id && call.tool === tool && isConclusive(call));
  }

  private baselineOf(check: ProjectCheck, files: string[] = []): Call | undefined {
    const command = commandFor(check, files);
    return this.callsOf(check, BASELINE).find((call) => argumentsOf(call).command === command);
  }

  /** Files that git ignores are left out, since installing a package changes thousands. */
  private async findChangedFiles(): Promise<void> {
    const isWanted = (path: string) => !isOutside(path) && this.project.all.some((check) => check.matches(path));
    const found = this.calls
      .filter((call) => !call.check && !this.files.has(call))
      .map((call) => ({ call, paths: filesChangedBy(call).filter(isWanted) }));
    const all = found.flatMap(({ paths }) => paths);
    const ignored = all.length > 0 ? await this.run.workspace?.ignored?.(all) : undefined;
    for (const { call, paths } of found) {
      this.files.set(
        call,
        paths.filter((path) => !ignored?.has(path)),
      );
    }
  }

  private isFile(path: string): boolean {
    try {
      return this.run.workspace?.entry(path)?.kind === "file";
    } catch (error) {
      // The path now leads elsewhere, or cannot be read.
      if (error instanceof ToolError) return false;
      throw error;
    }
  }

  /** The net change that the run has made to each path. */
  private netChanges(): Map<string, FileChange> {
    const net = new Map<string, FileChange>();
    for (const call of this.calls.filter(({ undo }) => undo !== "done")) {
      for (const { path, before, after } of changesMadeBy(call))
        net.set(path, { ...(net.get(path) ?? { path, before }), after });
    }
    return net;
  }

  private async changesToStart(): Promise<ChangeSet> {
    const net = [...this.netChanges().values()];
    const side = (key: "before" | "after") => new Map<string, Entry | null>(net.map((one) => [one.path, one[key]]));
    const changes = changesBetween(side("after"), side("before"));
    return { changes, blobs: await loadBlobs(this.run, changes) };
  }
}
