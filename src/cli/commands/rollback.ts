import { resolve as resolvePath } from "node:path";
import { LegatoError } from "../../core/errors.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import type { RollbackOptions, RollbackResult } from "../../core/session/rollback.ts";
import { listOf, plural } from "../../core/text.ts";
import { TOOL_NOT_LOADED } from "../../core/undo/plan.ts";
import { createPolicy } from "../../policy/index.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { withinCaps } from "../../settings/caps.ts";
import { loadSettings } from "../../settings/index.ts";
import { policyViewOf } from "../../settings/workspace-view.ts";
import { lastSettings } from "../../trace/sessions.ts";
import { type FileWorkspace, openWorkspace } from "../../workspace/index.ts";
import { confirmed } from "../confirm.ts";
import { type Host, interruptible, type Screen, screensOf } from "../host.ts";
import { localUser, type PlaceFlags, placeOf, sessionNamed, withStore } from "../place.ts";
import type { Settings } from "../settings.ts";

type RollbackFlags = Omit<RollbackOptions, "previewId"> & PlaceFlags & { preview?: string; policy?: string[] };

export async function rollback(host: Host, session: string, flags: RollbackFlags): Promise<number> {
  const { to, undo, dryRun, force, preview } = flags;
  const { out, err } = screensOf(host);
  const result = await withStore(host, flags, async (store) => {
    const { workspace, info } = await placeOf(host, store, { ...flags, session });
    const opened = workspace === undefined ? undefined : openWorkspace(workspace, { env: host.env });
    const { policy: earlier }: Settings = info ? await lastSettings(store, info) : {};
    const policy = policyFor(host, opened, flags.policy?.map((file) => resolvePath(file)) ?? earlier);
    const sessions = wireSessions({ store, workspace: opened, oversight: { policy } });
    const attempt = (more: RollbackOptions) =>
      interruptible(host, (abortSignal) =>
        sessions.rollback(session, { to, undo, dryRun, ...more, abortSignal, principal: localUser() }),
      );
    if (!force || dryRun || preview !== undefined || !host.stdin.isTTY) return attempt({ force, previewId: preview });

    // A person who forces is shown the edits that would go, and says yes to just those.
    const tried = await attempt({});
    if (tried.status !== "conflict") return tried;
    show(tried, flags, err);
    return (await confirmed(host, "Overwrite them?")) ? attempt({ force, previewId: tried.previewId }) : undefined;
  });
  if (result && flags.json) out.json(result);
  else if (result) show(result, flags, out);
  const problem = result ? problemOf(result) : "Nothing was changed.";
  if (problem) err.line(`legato: ${problem}`);
  return problem ? 1 : 0;
}

/** Typing the command is leave to change files, so of the modes only an organisation's cap can forbid it. */
function policyFor({ env }: Host, workspace: FileWorkspace | undefined, policyFiles: string[] | undefined) {
  const { layers } = loadSettings({ env, workspace: workspace?.root, policyFiles });
  const { mode = "edit" } = withinCaps(layers, { mode: "edit" }).defaults;
  const confinement = async () => ({ confined: false, chose: false, why: "A rollback runs no command." }) as const;
  return createPolicy({ mode, layers, confinement, ...policyViewOf(workspace) });
}

function problemOf({ session, status, conflicts, previewId, notUndone }: RollbackResult): string | undefined {
  if (status === "refused") return "The rollback is refused. Nothing was changed.";
  if (status === "conflict") {
    const remedy = `--force --preview ${previewId} overwrites, and saves what it overwrites.`;
    const commands = notUndone.flatMap(({ call, tool }) => (tool === "run_command" ? call : []));
    const doubt = commands.length > 0 ? ` It may have been ${listOf(commands)}, whose changes were not recorded.` : "";
    return `changed by someone else since: ${listOf(conflicts)}.${doubt} Nothing was changed. ${remedy}`;
  }
  if (status !== "incomplete") return undefined;
  const inDoubt = notUndone.find(({ outcome }) => outcome === "unknown")?.call;
  const remedy = inDoubt
    ? `Check ${inDoubt}, then run \`legato resolve ${session} ${inDoubt}\` with --applied if its effect stands, or --not-applied.`
    : notUndone.some(({ reason }) => reason === TOOL_NOT_LOADED)
      ? `This command loads no tools of yours. Call runtime.rollback("${session}") in a program that has them.`
      : "Remove the cause and roll back again.";
  return `The rollback is incomplete. ${remedy}`;
}

function show(result: RollbackResult, { undo }: RollbackOptions, out: Screen): void {
  const { session, status, calls, dropped, files, generated, refused, notUndone, diff, previewId } = result;
  const conflicts = new Set(result.conflicts);
  const hasRun = status === "done" || status === "incomplete";
  if (!hasRun && diff !== "") out.diff(diff);
  for (const { path, action } of files.filter((file) => !file.generated)) {
    out.line(`${action.padEnd(7)} ${path}${conflicts.has(path) ? " (changed by someone else since)" : ""}`);
  }
  if (hasRun && generated) out.line(generated, "dim");
  const verb = undo ? "made again" : "undone";
  const nameOf = ({ call, tool, target }: (typeof refused | typeof notUndone)[number]) =>
    `${call} ${tool} ${target}`.trim();
  for (const one of notUndone) {
    const state = { irreversible: "cannot be", unknown: "is not known to be", failed: "is not", refused: "is not" };
    out.line(`${nameOf(one)} ${state[one.outcome]} ${verb}: ${one.reason.replace(/\.$/, "")}.`, "yellow");
  }
  for (const one of refused) out.line(`${nameOf(one)} may not be ${verb} (${one.rule}): ${one.reason}`, "red");
  if (dropped.length > 0)
    out.line(`${hasRun ? "Dropped" : "It would drop"} what waits for approval: ${listOf(dropped)}.`);

  const extent = `${plural(calls.length, "call")}, ${plural(files.length, "path")}`;
  if (status === "incomplete") out.line(`Rolled back only ${extent}.`);
  else if (calls.length + files.length + dropped.length === 0) out.line("There is nothing to roll back.");
  else if (status === "preview")
    out.line(`This would change ${extent}. Nothing was changed. --preview ${previewId} does this and no more.`);
  else if (status === "done" && undo) out.line(`Took the rollback back: ${extent}.`);
  else if (status === "done") out.line(`Rolled back ${extent}. \`legato rollback ${session} --undo\` takes this back.`);
}

type ResolveFlags = PlaceFlags & { applied?: boolean; notApplied?: boolean; note?: string };

export async function resolve(host: Host, session: string, call: string, flags: ResolveFlags): Promise<number> {
  if (!flags.applied && !flags.notApplied) {
    throw new LegatoError("usage", `Say what became of ${call}: give --applied or --not-applied.`);
  }
  const applied = flags.applied === true;
  const origin = await withStore(host, flags, async (store) => {
    await wireSessions({ store }).resolve(session, call, { applied, note: flags.note, principal: localUser() });
    return readState(store, await sessionNamed(store, session), ({ calls }) => calls.get(call).origin);
  });
  const next =
    origin === "model"
      ? "The model is told with its next request"
      : `The ${origin} is told if it makes the call again with its key`;
  const { out } = screensOf(host);
  if (flags.json) out.json({ session, call, applied });
  else out.line(`Recorded that ${call} ${applied ? "took" : "did not take"} effect. ${next}.`);
  return 0;
}
