import { setTimeout as pause } from "node:timers/promises";
import { sleep, systemClock } from "../../core/clock.ts";
import { isStoreFailure, LegatoError, messageOf } from "../../core/errors.ts";
import { dueAt } from "../../core/executor/job-check.ts";
import { readJobLog } from "../../core/executor/job-log.ts";
import { readState } from "../../core/journal/checkpoint.ts";
import { settleEndedJobs, settleJob } from "../../core/loop/jobs.ts";
import { findSession } from "../../core/session/hold.ts";
import { jobPlaceOf } from "../../core/session/job-info.ts";
import type { SessionInfo } from "../../core/store.ts";
import { jobWords } from "../../core/wording/jobs.ts";
import type { SessionJobs } from "../../runtime/jobs.ts";
import { wireSessions } from "../../runtime/sessions.ts";
import { credentialsOf, type QueueEntry } from "../control/queue-entry.ts";
import type { Sealed } from "../control/vault.ts";
import type { ServerNode } from "../node.ts";
import { Refusal } from "../refusal.ts";
import { stopsOf } from "../stops.ts";
import { revokedRuns } from "./revoked-calls.ts";
import { type OpenCalls, openCallsOf, progressOf } from "./run-progress.ts";

// While a job runs, its session's entry in the run queue stays parked with the time of the next check. So the
// session takes new prompts, and nothing is held between two checks.

/** The longest that a job goes unlooked at, in case news of it came with no wake-up, as a cancel from the command line does. */
const LONGEST_SLEEP_MS = 60_000;
const RETRY_MS = 10_000;
const WATCH_QUEUE_MS = 200;
const RECHECK_MS = 500;

/** Lends `work` the jobs of a runtime that has the tenant's tools, and no model. */
export async function withJobs<Result>(
  { directory, store, control }: ServerNode,
  info: SessionInfo,
  work: (jobs: SessionJobs) => Promise<Result>,
): Promise<Result> {
  const tenant = await directory.get(info.tenant);
  await directory.learnSecrets();
  const oversight = { stopOn: stopsOf(control, info.tenant, { givesReason: false }) };
  const root = tenant.workspaces.nameOf(info) === undefined ? undefined : tenant.workspaces.rootOf(info);
  // A job of a personal server is followed with the account of the user who started it.
  const users =
    tenant.accounts.sources.length === 0
      ? []
      : await readState(store, info, ({ calls }) =>
          [...calls.jobs].flatMap(({ caller }) => caller.principal.user ?? []),
        );
  const runtime = tenant.runtime(root, undefined, { store, users: [...new Set(users)] }, { oversight });
  return work(runtime.jobs).finally(() => runtime.close());
}

/** The context and secrets that a run was given, if the server still has them and can read them. */
export function givenTo({ vault }: ServerNode, entry: QueueEntry | undefined, run: number | undefined): Sealed {
  try {
    return entry && run !== undefined ? vault.open(entry, credentialsOf(entry)[run]?.sealedSecrets) : {};
  } catch (error) {
    if (error instanceof Refusal) return {};
    throw error;
  }
}

/**
 * Checks the jobs of a parked session that are due, and settles those that have ended. False if the driver is to leave
 * it at that: the entry has changed, or the jobs cannot be checked now and the session has been parked for another try.
 */
export async function checkLongJobs(node: ServerNode, entry: QueueEntry, suspend: AbortSignal): Promise<boolean> {
  const { jobs, owners } = await openCallsOf(node.store, entry);
  if (jobs.length === 0) return true;
  const info = await findSession(node.store, entry);
  const done = new AbortController();
  try {
    const allowed = await jobsStillAllowed(node, entry, info, jobs);
    const signal = AbortSignal.any([suspend, done.signal]);
    await Promise.race([checkEach(node, { info, entry, jobs: allowed }, signal), untilWanted(node, entry, signal)]);
    // Whoever has changed the entry meanwhile has also asked for it to be driven again.
    return (await node.control.runQueue.find(entry))?.version === entry.version;
  } catch (error) {
    if (isStoreFailure(error)) throw error;
    const { tenant, session, spec } = entry;
    node.log("warn", "A session's jobs will be checked later.", { tenant, session, cause: messageOf(error) });
    const runs = owners.map(({ run }) => run);
    await node.control.runQueue.park(entry, spec.parkedSeq ?? 0, runs, Date.now() + RETRY_MS);
    return false;
  } finally {
    done.abort();
  }
}

/** Resolves when a prompt or a message has come for the session, which must not wait for a slow poll. */
async function untilWanted({ control }: ServerNode, entry: QueueEntry, signal: AbortSignal): Promise<void> {
  do await pause(WATCH_QUEUE_MS, undefined, { signal }).catch(() => {});
  while (!signal.aborted && (await control.runQueue.status(entry))?.state === "parked");
}

/** A job, by its call, and the run that started it if the model did. */
interface JobName {
  id: string;
  run?: number;
}

/**
 * Checks the jobs that are due, and settles those that end. While one poll is slow the others go on being checked, and it
 * is broken off as soon as another job has an outcome.
 */
export function checkEach(
  node: ServerNode,
  { info, entry, jobs }: { info: SessionInfo; entry?: QueueEntry; jobs: JobName[] },
  signal: AbortSignal,
): Promise<void> {
  const over = new AbortController();
  const abortSignal = AbortSignal.any([signal, over.signal]);
  return withJobs(node, info, async (runtime) => {
    const checks = new Map<JobName, Promise<void>>();
    const check = async (job: JobName) => {
      const given = { principal: { tenant: info.tenant }, abortSignal, ...givenTo(node, entry, job.run) };
      await runtime.checkDue(info, given, ({ id }) => id === job.id);
      checks.delete(job);
    };
    try {
      do {
        for (const job of jobs) if (!checks.has(job)) checks.set(job, check(job));
        await Promise.race([Promise.all(checks.values()), sleep(systemClock, RECHECK_MS, abortSignal)]);
      } while (!abortSignal.aborted && !(await runtime.settle(info)) && checks.size > 0);
    } finally {
      over.abort();
    }
  });
}

/** Nothing more is done in the name of someone who has lost access, not even a poll or a cancel: their jobs are given up. */
export async function jobsStillAllowed(
  node: ServerNode,
  entry: QueueEntry,
  info: SessionInfo,
  jobs: OpenCalls["jobs"],
) {
  const revoked = await revokedRuns(node, entry, jobs);
  const holding = { principal: { tenant: info.tenant }, anywhere: true };
  if (revoked.size > 0)
    await wireSessions({ store: node.store }).holder.hold(info.session, holding, async (session) => {
      await settleEndedJobs(session);
      for (const call of [...session.conversation.jobs].filter(({ run }) => revoked.has(run)))
        settleJob(session, call, { outcome: "unknown", output: jobWords.revoked, harmless: true });
      await session.journal.commit();
    });
  return jobs.flatMap(({ call: { id }, run }): JobName[] => (revoked.has(run) ? [] : [{ id, run }]));
}

/** When a parked session must next be looked at, for a question's expiry or for a job. */
export async function wakeTimeOf({ store }: ServerNode, entry: QueueEntry, { jobs, until }: OpenCalls) {
  if (jobs.length === 0) return until;
  const place = jobPlaceOf(store, systemClock, await findSession(store, entry));
  const times = [until ?? Infinity, Date.now() + LONGEST_SLEEP_MS];
  for (const { call } of jobs) {
    const log = await readJobLog(place, call.id);
    times.push(log.end ? 0 : dueAt(call, log));
  }
  return Math.max(Date.now(), Math.min(...times));
}

/** A job's outcome starts no run for someone who could not start one. It then waits for the session's next prompt. */
export async function mayStartRunFor(node: ServerNode, entry: QueueEntry, due: NonNullable<OpenCalls["due"]>) {
  if (!due.isJob) return true;
  return !(await node.control.tenants.wholeStop(entry.tenant)) && (await revokedRuns(node, entry, [due])).size === 0;
}

/**
 * A failed entry starts no run by itself. So if a follow-up cannot start while other jobs run, its entry is
 * parked instead, and the follow-up is tried again with their next check. Gives what is open, if that is so.
 */
export async function openDespiteFailure({ store }: ServerNode, entry: QueueEntry): Promise<OpenCalls | undefined> {
  try {
    if (!entry.spec.followsUp || (await progressOf(store, entry)).is !== "unstarted") return undefined;
    const open = await openCallsOf(store, entry);
    return open.jobs.length > 0 ? open : undefined;
  } catch (error) {
    if (error instanceof LegatoError && error.code !== "store-unavailable") return undefined;
    throw error;
  }
}

/** None if the session can no longer be read, so that its entry can still be marked as failed. */
export async function runsWithJobs({ store }: ServerNode, entry: QueueEntry): Promise<number[]> {
  const open = await openCallsOf(store, entry).catch((error) => {
    if (error instanceof LegatoError && error.code === "store-unavailable") throw error;
  });
  return open?.jobs.map(({ run }) => run) ?? [];
}
