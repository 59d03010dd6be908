import { LegatoError } from "../../core/errors.ts";
import { jobWords } from "../../core/wording/commands.ts";
import type { JobReport } from "../../workspace/sandbox/index.ts";
import type { Owner } from "../../workspace/sandbox/jobs.ts";
import { localUser } from "../place.ts";
import type { App } from "./app.ts";
import type { Conversation } from "./conversation.ts";
import { ACCENT } from "./theme.ts";

const SHOWN_LINES = 20;
const PRINTED = /\bhttps?:\/\/(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]):\d+/g;

/** `/jobs`, `/jobs c3` and `/jobs stop c3`. Reading takes nothing from what the model has yet to read. */
export async function showJobs(app: App, argument: string): Promise<void> {
  const { view } = app.ui;
  const { sandbox } = app.conversation.wired.runtime;
  const all = await jobsOf(app.conversation);
  if (!sandbox || all.length === 0) return view.note("There are no background jobs. `!command &` starts one.", "dim");

  const [, stop, id] = /^(stop\b\s*)?(.*)$/s.exec(argument) ?? [];
  const jobs = all.filter((job) => (id ? job.name === id : !stop || !job.ending));
  const running = all.find((job) => !job.ending);
  if (stop && !id && !running) return view.note("No job is running.", "dim");
  if ((id || stop) && jobs.length !== 1) {
    const ids = all.map((job) => job.name).join(", ");
    const example = stop && running ? `stop ${running.name}` : all[0]?.name;
    throw new LegatoError("usage", `Name one of the jobs (${ids}), as in /jobs ${example}.`);
  }
  await app.learnSecrets();
  const { confined } = await sandbox.confinement();
  const lines: string[] = [];
  for (const listed of jobs) {
    const job = await sandbox.readJob(listed.owner, listed.id, { stop: Boolean(stop), peek: true });
    const [output, target] = [app.masked(job.output), app.masked(job.command)];
    // Outside the sandbox nothing watches a job's ports, but most servers print their address.
    const addresses = confined
      ? (job.ports ?? []).map((port) => `http://localhost:${port}`)
      : [...new Set(output.match(PRINTED))];
    const [mark, style] = job.ending ? (["■", "dim"] as const) : (["●", ACCENT] as const);
    lines.push(view.look.call(mark, style, { tool: listed.name, target, detail: stateOf(job) }));
    if (!job.ending) lines.push(...addresses.slice(0, 4).map((address) => view.look.under(address)));
    if (!id || stop) continue;
    lines.push(...view.look.end(output || "It has printed nothing.", SHOWN_LINES));
    view.lastOutput = { title: `${listed.name} ${target}`, text: output };
  }
  if (!id && !stop) {
    const stopping = running ? ` · /jobs stop ${running.name} stops it` : "";
    lines.push("", view.look.under(`/jobs ${(running ?? all[0])?.name} shows its output${stopping}`));
  }
  view.block(lines);
}

/** The jobs of this session, and then those of the sessions that the user has left. */
export async function jobsOf({ session, left, wired }: Conversation) {
  const jobs: (JobReport & { name: string; owner: Owner })[] = [];
  for (const owning of [...(session ? [session] : []), ...left]) {
    const owner = { session: owning, principal: localUser() };
    for (const job of (await wired.runtime.sandbox?.listJobs(owner)) ?? []) {
      // Each session counts its own calls, so two jobs can have one id.
      const name = jobs.some(({ id }) => id === job.id) ? `${job.id}@${owning}` : job.id;
      jobs.push({ ...job, name, owner });
    }
  }
  return jobs;
}

function stateOf({ ending }: JobReport): string {
  if (!ending) return "running";
  if (ending.stopped) return ending.stopped === jobWords.stopped ? "stopped" : ending.stopped;
  return ending.code === null ? `ended by ${ending.signal}` : `exit code ${ending.code}`;
}
