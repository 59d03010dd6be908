import type { JobInfo } from "../../core/session/job-info.ts";
import { rootOf } from "../../core/task-ids.ts";
import { wireRuntime } from "../../runtime.ts";
import { lastSettings } from "../../trace/sessions.ts";
import { runtimeOf } from "../drive.ts";
import { type Host, interruptible, screensOf } from "../host.ts";
import { localUser, type PlaceFlags, placeOf, withStore } from "../place.ts";
import { type Settings, settingsOf } from "../settings.ts";

export async function jobs(host: Host, session: string | undefined, flags: PlaceFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const all = await withStore(host, flags, (store) => {
    const runtime = wireRuntime({ store, env: host.env }, {});
    return runtime.jobs.list({ session }).finally(() => runtime.close());
  });
  if (flags.json) for (const job of all) out.json(job);
  else if (all.length === 0) err.line("No job is running.");
  else for (const job of all) out.line(lineOf(job));
  return 0;
}

/** Exits with 0 only if the job is known to have stopped with no effect. */
export async function cancel(host: Host, session: string, call: string, flags: PlaceFlags): Promise<number> {
  const { out, err } = screensOf(host);
  const job = await withStore(host, flags, async (store) => {
    const { workspace, info } = await placeOf(host, store, { ...flags, session: rootOf(session) });
    // The session's last run says where its tools come from.
    const earlier: Settings = info ? await lastSettings(store, info) : {};
    const runtime = runtimeOf(host, {
      store,
      workspace,
      ...settingsOf(host, {}, { workspace, earlier, resumes: true }),
    });
    return interruptible(host, (abortSignal) =>
      runtime.jobs.cancel(session, call, { abortSignal }, localUser().user),
    ).finally(() => runtime.close());
  });
  if (flags.json) out.json(job);
  else out.line(lineOf(job));
  const remedies = {
    running: "its tool cannot be asked from here, so whoever follows the job will ask it to stop.",
    ok: "it had finished already.",
    unknown: `check what became of it, then run \`legato resolve ${session} ${call} --applied\` or \`--not-applied\`.`,
  };
  if (job.status === "failed") return 0;
  err.line(`legato: ${remedies[job.status]}`);
  return 1;
}

function lineOf({ session, call, tool, status, cancelling, deadline, message, problem }: JobInfo): string {
  const state = cancelling
    ? "cancelling"
    : status === "running"
      ? `running, due by ${new Date(deadline).toISOString()}`
      : status;
  return [`${session} ${call} ${tool}`, state, message, problem && `cannot be checked: ${problem}`]
    .filter(Boolean)
    .join(" · ");
}
