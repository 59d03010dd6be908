import { userOf } from "../core/access.ts";
import type { HeldSession, RunContext } from "../core/conversation/context.ts";
import { LegatoError } from "../core/errors.ts";
import { type CallResult, PENDING } from "../core/executor/result.ts";
import type { Call } from "../core/journal/call.ts";
import type { RunEvent } from "../core/journal/events.ts";
import { refuseUnknownKeys } from "../core/known-keys.ts";
import { resumeRun, startRun } from "../core/loop/loop.ts";
import { approverUntilSteered } from "../core/loop/steer.ts";
import { childOf, TASK } from "../core/task-ids.ts";
import { findChild, outcomeOf, withChild } from "../core/tasks/children.ts";
import { listOf, oneLine } from "../core/text.ts";
import { TODO } from "../core/todos.ts";
import type { TaskInput } from "../core/tool.ts";
import { taskWords } from "../core/wording/tasks.ts";
import type { LoopSettings } from "./loop-settings.ts";
import type { RuntimeOptions, SubagentOptions } from "./options.ts";
import { type RunChoices, runContextOf } from "./run-context.ts";
import { surroundingsFor } from "./surroundings.ts";
import type { Wiring } from "./wiring.ts";

const DEFAULT_BOUNDS = { maxDepth: 2, maxCount: 10 };
const HIGHEST_BOUNDS = { maxDepth: 5, maxCount: 100 };

export function boundsOf({ subagents }: Pick<RuntimeOptions, "subagents">): Required<SubagentOptions> {
  const given = typeof subagents === "object" ? subagents : {};
  refuseUnknownKeys("subagents", given, { maxDepth: true, maxCount: true });
  const bound = (name: keyof SubagentOptions) => {
    const value = given[name] ?? DEFAULT_BOUNDS[name];
    if (Number.isInteger(value) && value >= 1 && value <= HIGHEST_BOUNDS[name]) return value;
    throw new LegatoError("usage", `subagents.${name} must be a whole number from 1 to ${HIGHEST_BOUNDS[name]}.`);
  };
  return { maxDepth: bound("maxDepth"), maxCount: bound("maxCount") };
}

/** One run and the sub-agents below it, which share its budgets and quotas. */
export class TaskTree {
  /** A child is listed until its task has settled, since its parent's own counts include it from then on. */
  private readonly members = new Map<string, { session: HeldSession; task?: Call }>();

  constructor(
    private readonly wiring: Wiring,
    private readonly loop: LoopSettings,
  ) {}

  /** The context of a run that may start sub-agents. `task` is the call that it runs for, if it is one itself. */
  contextOf(session: HeldSession, choices: RunChoices, depth = 0, task?: Call): RunContext {
    const id = session.lease.session;
    this.members.set(id, { session, task });
    const run: RunContext = {
      ...runContextOf(this.wiring, this.loop, session, choices),
      relatives: () =>
        [...this.members].flatMap(([other, member]) => (other === id || member.task?.settlement ? [] : member.session)),
      runTask: (call, input, isResumed) => this.runTask({ run, choices, depth }, call, input, isResumed),
    };
    return run;
  }

  private async runTask(parent: Parent, call: Call, input: TaskInput, isResumed: boolean): Promise<CallResult> {
    const { run } = parent;
    const { store, lease, workspace, clock, principal } = run;
    const key = { tenant: lease.tenant, session: childOf(lease.session, call.id) };
    const earlier = await findChild(run, call);
    const refusal = isResumed && earlier ? undefined : this.reasonToRefuse(run, call, input);
    if (refusal) return { outcome: "denied", output: refusal };
    // It was left by a deleted session that had the same id.
    if (earlier && !isResumed) await store.deleteSession(key);

    const place = workspace ? { id: workspace.id, root: workspace.root } : null;
    const info = await store.createSession(key, place, clock.now(), userOf(principal));
    const emit = (event: RunEvent) => run.emit({ type: "task.event", call: call.id, session: key.session, event });
    const result = await withChild(run, info, (child) => this.drive(parent, child, call, input), emit);
    if (result.outcome === "pending") return result;
    const { sandbox } = parent.choices.resources;
    const jobs = (await sandbox?.listJobs({ ...key, principal }))?.filter(({ ending }) => !ending) ?? [];
    await sandbox?.endSession({ ...key, principal });
    const stopped = taskWords.jobsStopped(listOf(jobs.map(({ command }) => oneLine(command, 100))));
    return jobs.length > 0 ? { ...result, output: `${result.output}\n${stopped}` } : result;
  }

  private reasonToRefuse(run: RunContext, call: Call, { write }: TaskInput): string | undefined {
    if (write && run.mode === "read-only") return taskWords.mayNotWrite;
    if (write && run.dryRun) return taskWords.notInDryRun;
    const { maxCount } = boundsOf(this.wiring.options);
    const calls = run.conversation.run?.rounds.flatMap((round) => round.calls) ?? [];
    const before = calls.filter(({ number, intent }) => intent?.child && number < call.number);
    return before.length >= maxCount ? taskWords.tooMany(maxCount) : undefined;
  }

  private async drive(parent: Parent, child: HeldSession, call: Call, { prompt, write }: TaskInput) {
    const { options } = this.wiring;
    const depth = parent.depth + 1;
    const given = write ? parent.choices.resources : parent.choices.resources.inMode("read-only");
    const leftOut = depth < boundsOf(options).maxDepth ? [TODO] : [TODO, TASK];
    const builtIn = given.builtIn.filter(({ name }) => !leftOut.includes(name));
    // The checks and the last hooks of the run at the top cover its children's work.
    const resources = { ...given, builtIn, checks: undefined, hooks: given.hooks.filter(({ on }) => on !== "end") };
    const inherited = { reasoningEffort: parent.run.reasoningEffort, scope: parent.choices.scope };
    const own = this.contextOf(child, { resources, ...inherited }, depth, call);
    // The user's next message takes the place of an answer, as it does for the parent's own questions.
    const run = Object.assign(own, {
      approver: approverUntilSteered(parent.run),
      parent: { context: parent.run, call },
    });

    const last = child.conversation.run;
    if (last?.end) return outcomeOf(run);
    const surroundings = await surroundingsFor(run, resources, this.wiring);
    const start = { surroundings, settings: parent.run.conversation.run?.settings ?? {} };
    const { error } = await (last
      ? resumeRun(run, last, start)
      : startRun(run, { ...start, prompt: taskWords.brief(run.redactor.mask(prompt)), attachments: [], saw: [] }));
    if (error?.code === "parked") return PENDING;
    // Without an end it never got going, as when its prompt does not fit the window.
    return child.conversation.run?.end
      ? outcomeOf(run)
      : { outcome: "failed" as const, output: taskWords.stopped(error?.message) };
  }
}

interface Parent {
  run: RunContext;
  choices: RunChoices;
  depth: number;
}
