import { LegatoError } from "../../core/errors.ts";
import { jobWords } from "../../core/wording/commands.ts";
import type { JobReport } from "../../workspace/sandbox/index.ts";
import { localUser } from "../place.ts";
import type { App } from "./app.ts";
import { ACCENT } from "./theme.ts";

const SHOWN_LINES = 20;
/** The last in a note is the one on the user's machine. */
const PUBLISHED = /reach it at (localhost:\d+)\.\]$/;
const PRINTED = /\bhttps?:\/\/(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):\d+/g;

/** `/jobs`, `/jobs c3` and `/jobs stop c3`. Reading takes nothing from what the model has yet to read. */
export async function showJobs(app: App, argument: string): Promise<void> {
  const { view } = app.ui;
  const { session, wired } = app.conversation;
  const { sandbox } = wired.runtime;
  const owner = { session: session ?? "", principal: localUser() };
  const all = (await sandbox?.listJobs(owner)) ?? [];
  if (!sandbox || all.length === 0) return view.note("There are no background jobs. `!command &` starts one.", "dim");

  const [, stop, id] = /^(stop\b\s*)?(.*)$/s.exec(argument) ?? [];
  const jobs = all.filter((job) => (id ? job.id === id : !stop || !job.ending));
  if ((id || stop) && jobs.length !== 1) {
    const ids = all.map((job) => job.id).join(", ");
    throw new LegatoError(
      "usage",
      `Name one of this session's jobs (${ids}), as in /jobs ${stop ? "stop " : ""}${all[0]?.id}.`,
    );
  }
  await app.learnSecrets();
  const { confined } = await sandbox.confinement();
  const lines: string[] = [];
  for (const listed of jobs) {
    const job = await sandbox.readJob(owner, listed.id, { stop: Boolean(stop), peek: true });
    const [output, target] = [app.masked(job.output), app.masked(job.command)];
    // Outside the sandbox nothing watches a job's ports, but most servers print their address.
    const addresses = confined
      ? job.notes.flatMap((note) => PUBLISHED.exec(note)?.slice(1) ?? []).map((address) => `http://${address}`)
      : [...new Set(output.match(PRINTED))];
    const [mark, style] = job.ending ? (["■", "dim"] as const) : (["●", ACCENT] as const);
    lines.push(view.look.call(mark, style, { tool: job.id, target, detail: stateOf(job) }));
    if (!job.ending) lines.push(...addresses.slice(0, 4).map((address) => view.look.under(address)));
    if (!id || stop) continue;
    lines.push(...view.look.end(output || "It has printed nothing.", SHOWN_LINES));
    view.lastOutput = { title: `${job.id} ${target}`, text: output };
  }
  if (!id && !stop)
    lines.push("", view.look.under(`/jobs ${jobs[0]?.id} shows its output · /jobs stop ${jobs[0]?.id} stops it`));
  view.block(lines);
}

function stateOf({ ending }: JobReport): string {
  if (!ending) return "running";
  if (ending.stopped) return ending.stopped === jobWords.stopped ? "stopped" : ending.stopped;
  return ending.code === null ? `ended by ${ending.signal}` : `exit code ${ending.code}`;
}
