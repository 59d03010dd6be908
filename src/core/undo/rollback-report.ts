import type { SessionContext } from "../executor/context.ts";
import { alwaysShown, type SummedUp, sumUp } from "../generated.ts";
import type { Problem } from "../journal/call.ts";
import type { CallLog } from "../journal/call-log.ts";
import { inTurns } from "../pacing.ts";
import type { Ruling } from "./permission.ts";
import { cannotBeTakenBack, UNREACHABLE, type UndoPlan, whyNotUndoable } from "./plan.ts";
import type { Problems } from "./undo.ts";

export interface RollbackResult {
  session: string;
  /**
   * After a `preview`, a `conflict` or `refused`, nothing has changed. `incomplete`: it ran, but some call in
   * `notUndone` is there for another reason than being `irreversible`.
   */
  status: "done" | "incomplete" | "refused" | "conflict" | "preview";
  /** Names exactly this rollback: its calls, its paths and their present contents. Give it back to confirm. */
  previewId: string;
  /** The calls undone; with `undo`, the calls that stand again. */
  calls: string[];
  /** Calls that wait for approval, and are dropped. */
  dropped: string[];
  /** `generated`: a command made it and git ignores it, so the diff leaves it out. */
  files: { path: string; action: "restore" | "create" | "remove"; generated?: boolean }[];
  /** One line for those, with which the diff ends. */
  generated?: string;
  conflicts: string[];
  /** What a stop or a rule forbids. One entry is enough to refuse the whole rollback. */
  refused: { call: string; tool: string; target: string; rule: string; reason: string }[];
  notUndone: { call: string; tool: string; target: string; outcome: Problem["outcome"]; reason: string }[];
  diff: string;
}

export interface Findings extends Pick<RollbackResult, "status" | "previewId" | "dropped"> {
  takesBack: boolean;
  problems?: Problems;
  refusals?: Ruling[];
}

export function alwaysShownIn({ all }: CallLog): Set<string> {
  return alwaysShown(
    [...all.values()].map(({ tool, intent, settlement }) => ({
      tool: intent?.tool ?? tool,
      changes: intent?.plan?.changes ?? settlement?.changes ?? [],
    })),
  );
}

/** Someone else's change is always shown, since going ahead would overwrite it. */
export function summedUpFor(
  { calls, workspace, clock }: SessionContext,
  plan: Pick<UndoPlan, "changes" | "conflicts">,
): Promise<SummedUp> {
  return sumUp(clock, plan.changes, new Set([...alwaysShownIn(calls), ...plan.conflicts]), workspace?.ignored);
}

export async function report(
  session: SessionContext,
  { calls, left, changes, blobs, conflicts, shown, generated }: Omit<UndoPlan, "restores" | "unreachable"> & SummedUp,
  { status, previewId, dropped, takesBack, problems, refusals = [] }: Findings,
): Promise<RollbackResult> {
  const { lease, workspace, secrets, clock, calls: log } = session;
  const staying = new Map(problems);
  for (const id of left) staying.set(id, whyNotUndoable(session, log.get(id)) ?? UNREACHABLE);
  for (const id of takesBack ? calls : []) {
    const problem = cannotBeTakenBack(log.get(id));
    if (problem) staying.set(id, problem);
  }
  const named = (id: string) => {
    const { intent, tool, settlement } = log.get(id);
    return { call: id, tool: intent?.tool ?? tool, target: settlement?.target ?? "" };
  };
  const notUndone = [...staying]
    .sort(([a], [b]) => log.get(a).number - log.get(b).number)
    .map(([id, problem]) => ({ ...named(id), ...problem }));
  const shownPaths = new Set<string>();
  await inTurns(clock, shown, ({ path }) => shownPaths.add(path));
  const files: RollbackResult["files"] = [];
  await inTurns(clock, changes, ({ path, before, after }) => {
    const action = !after ? "remove" : before ? "restore" : "create";
    files.push({ path, action, ...(!shownPaths.has(path) && { generated: true }) });
  });
  const diff = workspace && shown.length > 0 && workspace.describe({ changes: shown, blobs }, "person");
  return {
    session: lease.session,
    status: status === "done" ? statusAfter(notUndone) : status,
    previewId,
    calls: calls.filter((call) => !staying.has(call)),
    dropped,
    files,
    ...(generated && { generated }),
    conflicts,
    refused: refusals.map(({ call, rule, reason }) => ({ ...named(call), rule, reason })),
    notUndone,
    diff: secrets.mask([diff, generated].filter(Boolean).join("\n")),
  };
}

/** The rest of an interrupted rollback, and the one that followed it, as one. */
export function merged(first: RollbackResult, second: RollbackResult, log: CallLog): RollbackResult {
  const byNumber = (a: string, b: string) => log.get(a).number - log.get(b).number;
  const wasRun = second.status === "done" || second.status === "incomplete";
  if (!wasRun) return second;
  const retried = new Set([...second.calls, ...second.notUndone.map(({ call }) => call)]);
  const notUndone = [...second.notUndone, ...first.notUndone.filter(({ call }) => !retried.has(call))];
  return {
    ...first,
    ...second,
    status: statusAfter(notUndone),
    calls: [...new Set([...first.calls, ...second.calls])].sort(byNumber),
    files: [...new Map([...first.files, ...second.files].map((file) => [file.path, file])).values()],
    notUndone,
    diff: [first.diff, second.diff].filter(Boolean).join("\n"),
  };
}

function statusAfter(notUndone: Problem[]): "done" | "incomplete" {
  return notUndone.every(({ outcome }) => outcome === "irreversible") ? "done" : "incomplete";
}
