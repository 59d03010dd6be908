import { isCheckTool } from "../core/project-checks.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import type { FileChange } from "../core/workspace.ts";
import { findCall } from "../trace/index.ts";
import type { Trace, TraceCall } from "../trace/model.ts";
import type { Revision } from "./history.ts";
import { PartialTrace } from "./partial-trace.ts";

const MOST_READINGS = 50;

/** Something whose result had reached the model. */
export interface Reading {
  /** Absent for a file that was attached to a prompt. */
  call?: string;
  tool?: string;
  target: string | null;
  /** By then the model had only a summary of that part of the conversation. */
  summarised: boolean;
}

export type Author = { session: string; at: number; change: FileChange; movedFrom?: string } & (
  | {
      kind: "call";
      run: number;
      round: number;
      user?: string;
      prompt: string | null;
      /** What people had said to the run since its prompt. */
      steered: { by: string; text: string | null }[];
      model: string | null;
      call: TraceCall;
      acceptedBy?: string;
      /** The latest readings, in order, and how many there were in all. */
      read: Reading[];
      readings: number;
      /** One of them showed this file. */
      hadReadFile: boolean;
    }
  | { kind: "outside-call"; user?: string; call: TraceCall }
  | { kind: "rollback"; by: string; calls: string[]; reverts: boolean }
  | { kind: "accepted"; by: string }
);

/** Finds who made a revision. */
export class Authors {
  private readonly traces = new Map<string, PartialTrace>();

  constructor(
    private readonly store: Store,
    private readonly sessions: SessionInfo[],
  ) {}

  /** Nothing if the change was never made. `isOnDisk` decides for a call that was interrupted. */
  async of(revision: Revision, isOnDisk: boolean): Promise<Author | undefined> {
    const { session, seq, at, change, movedFrom, acceptedBy } = revision;
    const partial = this.traceOf(session);
    // Only the revisions that a call's own record holds say in which round to look.
    const own = acceptedBy === undefined ? revision.call : undefined;
    const trace = await (own === undefined ? partial.whole() : partial.around(seq, own));
    const common = { session, at, change, movedFrom };
    if (revision.call === undefined) {
      if (acceptedBy !== undefined) return { ...common, kind: "accepted", by: acceptedBy };
      const undo = [...trace.runs, ...trace.outside]
        .flatMap(({ events }) => events)
        .find((event) => event.seq === seq && event.kind === "undo");
      if (undo?.kind !== "undo" || !(undo.applied ?? isOnDisk)) return undefined;
      const wasOnLayer = undo.actor === "legato" && findCall(trace, undo.calls[0] ?? "")?.call.staged;
      if (wasOnLayer) return undefined;
      return { ...common, kind: "rollback", by: undo.actor, calls: undo.calls, reverts: undo.reverts };
    }

    const placed = findCall(trace, revision.call);
    if (!placed) return undefined;
    const { run, round, call } = placed;
    const wasInterrupted = call.outcome === "unsettled" || call.outcome === "unknown";
    if (!revision.observed && call.outcome !== "ok" && !(wasInterrupted && isOnDisk)) return undefined;
    if (!run) return { ...common, kind: "outside-call", user: call.user, call };
    const { user, prompt } = run;
    const steered = run.events.flatMap((event) =>
      event.kind === "steer" && event.afterRound < round.round ? { by: event.actor, text: event.text } : [],
    );
    const facts = { run: run.run, round: round.round, user, prompt, steered, model: round.model, call, acceptedBy };
    return { ...common, kind: "call", ...facts, ...readBefore(trace, run.run, round.round, movedFrom ?? change.path) };
  }

  private traceOf(session: string): PartialTrace {
    const info = this.sessions.find((candidate) => candidate.session === session) as SessionInfo;
    const partial = this.traces.get(session) ?? new PartialTrace(this.store, info);
    this.traces.set(session, partial);
    return partial;
  }
}

/** A result reaches the model with the next request, so nothing from the call's own round counts. */
function readBefore({ runs }: Pick<Trace, "runs">, inRun: number, now: number, path: string) {
  const earlier = runs.filter(({ run }) => run <= inRun);
  const compactions = earlier.flatMap(({ events }) => events.filter((event) => event.kind === "compaction"));
  const through = compactions.findLast(({ afterRound }) => afterRound < now)?.through ?? 0;
  const read: Reading[] = [];
  let hadReadFile = false;
  for (const { attached, rounds } of earlier) {
    for (const target of attached) read.push({ target, summarised: (rounds[0]?.round ?? now) <= through });
    hadReadFile ||= attached.includes(path);
    for (const { round, calls } of rounds.filter(({ round }) => round < now)) {
      for (const { call, tool, target, paths, saw } of calls.filter(isInformative)) {
        read.push({ call, tool, target: target ?? paths[0] ?? null, summarised: round <= through });
        hadReadFile ||= saw.includes(path);
      }
    }
  }
  return { read: read.slice(-MOST_READINGS), readings: read.length, hadReadFile };
}

function isInformative({ outcome, risk, tool }: TraceCall): boolean {
  return outcome === "ok" && risk !== "write" && tool !== "finish" && tool !== "delete_file" && !isCheckTool(tool);
}
