import { LegatoError } from "../../core/errors.ts";
import type { RollbackOptions, RollbackResult } from "../../core/recovery/rollback.ts";
import { listOf, plural } from "../../core/text.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { openWorkspace } from "../../workspace/index.ts";
import { type Host, interruptible, type Screen, screensOf } from "../host.ts";
import { localUser, type PlaceFlags, placeOf, withStore } from "../place.ts";

export async function rollback(host: Host, session: string, flags: RollbackOptions & PlaceFlags): Promise<number> {
  const { to, undo, dryRun, force } = flags;
  const result = await withStore(host, flags, async (store) => {
    const { workspace } = await placeOf(host, store, { ...flags, session });
    const opened = workspace === undefined ? undefined : openWorkspace(workspace, { env: host.env });
    const sessions = wireSessions({ store, workspace: opened });
    return interruptible(host, (abortSignal) =>
      sessions.rollback(session, { to, undo, dryRun, force, abortSignal, principal: localUser() }),
    );
  });
  const { out, err } = screensOf(host);
  if (flags.json) out.json(result);
  else show(result, flags, out);
  if (result.status !== "conflict") return 0;
  const remedy = "Nothing was changed. --force overwrites, and saves what it overwrites.";
  err.line(`legato: changed by someone else since: ${listOf(result.conflicts)}. ${remedy}`);
  return 1;
}

function show(result: RollbackResult, { undo }: RollbackOptions, out: Screen): void {
  const { session, status, calls, files, generated, notUndone, diff } = result;
  const conflicts = new Set(result.conflicts);
  if (status !== "done" && diff !== "") out.diff(diff);
  for (const { path, action } of files.filter((file) => !file.generated)) {
    out.line(`${action.padEnd(7)} ${path}${conflicts.has(path) ? " (changed by someone else since)" : ""}`);
  }
  if (status === "done" && generated) out.line(generated, "dim");
  for (const { call, tool, target, reason } of notUndone) {
    out.line(
      `${[call, tool, target].filter(Boolean).join(" ")} cannot be ${undo ? "made again" : "undone"}: ${reason}.`,
      "yellow",
    );
  }
  const extent = `${plural(calls.length, "call")}, ${plural(files.length, "path")}`;
  if (calls.length + files.length === 0) out.line("There is nothing to roll back.");
  else if (status === "preview") out.line(`This would change ${extent}. Nothing was changed.`);
  else if (status === "done" && undo) out.line(`Took the rollback back: ${extent}.`);
  else if (status === "done") out.line(`Rolled back ${extent}. \`legato rollback ${session} --undo\` takes this back.`);
}

type ResolveFlags = PlaceFlags & { applied?: boolean; notApplied?: boolean; note?: string };

export async function resolve(host: Host, session: string, call: string, flags: ResolveFlags): Promise<number> {
  if (!flags.applied && !flags.notApplied) {
    throw new LegatoError("usage", `Say what became of ${call}: give --applied or --not-applied.`);
  }
  const applied = flags.applied === true;
  await withStore(host, flags, (store) =>
    wireSessions({ store }).resolve(session, call, { applied, note: flags.note, principal: localUser() }),
  );
  const { out } = screensOf(host);
  if (flags.json) out.json({ session, call, applied });
  else
    out.line(
      `Recorded that ${call} ${applied ? "took" : "did not take"} effect. The model is told with its next request.`,
    );
  return 0;
}
