import { whenFree } from "../busy.ts";
import { digest } from "../digest.ts";
import { LegatoError } from "../errors.ts";
import { JOB_LIMITS } from "../job.ts";
import { dataOf, type JournalRecord, type RecordData } from "../journal/records.ts";
import type { SessionKey } from "../store.ts";
import { childOf } from "../task-ids.ts";
import { jobWords } from "../wording/jobs.ts";
import type { SessionContext } from "./context.ts";

// A session has one writer, which may be a run in another process. So whatever happens to a job (a poll, a callback, a
// cancel, its end) goes into a small journal of its own, and the session's next holder copies the outcome from there.
// That journal is named like a sub-agent's, so that it is audited, erased and deleted with its session.

export type JobPlace = Pick<SessionContext, "store" | "clock" | "identity"> & { lease: SessionKey };
export type JobEnd = RecordData<"job.ended">;
type Entry = JournalRecord<"job.callback" | "job.cancelling" | "job.checked" | "job.ended">;

export interface JobLog {
  /** The digests of the callbacks' bodies. */
  callbacks: string[];
  /** How many of those a check has looked at. */
  seen: number;
  isCancelling: boolean;
  check?: RecordData<"job.checked">;
  end?: JobEnd;
}

const keyOf = ({ lease }: JobPlace, call: string) => ({ tenant: lease.tenant, session: childOf(lease.session, call) });

/** Reads no callback's body, and only the last of the checks, so it is cheap enough to repeat. */
export function readJobLog(place: JobPlace, call: string): Promise<JobLog> {
  return readSoundLog(place, call).catch((error) => {
    if (!(error instanceof LegatoError && ["session-erased", "store-damaged"].includes(error.code))) throw error;
    // The loss of a job's log must not stop its session.
    const end = { call, of: place.identity, seen: 0, outcome: "unknown", output: jobWords.logLost } as const;
    return { callbacks: [], seen: 0, isCancelling: false, end };
  });
}

async function readSoundLog(place: JobPlace, call: string): Promise<JobLog> {
  const { store, identity } = place;
  const key = keyOf(place, call);
  if (!(await store.findSession(key))) return { callbacks: [], seen: 0, isCancelling: false };
  const told = await store.scan({ ...key, sessions: [key.session], types: ["job.callback", "job.cancelling"] });
  const own = (told as Entry[]).filter(({ facts }) => facts.of === identity);
  const last = async <Type extends "job.checked" | "job.ended">(type: Type) => {
    const record = (await store.lastRecord(key, [type])) as JournalRecord<"job.checked" | "job.ended"> | undefined;
    return record?.facts.of === identity ? (dataOf<object, object>(record) as RecordData<Type>) : undefined;
  };
  const [check, end] = [await last("job.checked"), await last("job.ended")];
  return {
    callbacks: own.flatMap((record) => (record.type === "job.callback" ? record.facts.digest : [])),
    seen: Math.max(check?.seen ?? 0, end?.seen ?? 0),
    isCancelling: own.some(({ type }) => type === "job.cancelling"),
    check,
    end,
  };
}

export async function readCallbacks(place: JobPlace, call: string): Promise<string[]> {
  const records = await place.store.excerpt(keyOf(place, call), { types: ["job.callback"] });
  return (records as JournalRecord<"job.callback">[]).flatMap(({ facts, content }) =>
    facts.of === place.identity ? content.body : [],
  );
}

/** It has an outcome that nothing can change. */
export function isDecided({ end }: JobLog): boolean {
  return end !== undefined && end.outcome !== "unknown";
}

/** Appends the entry if it `isWanted` by the log as it stands under its lease, so that of two racing writers one wins. */
export async function appendToJobLog(place: JobPlace, entry: Entry, isWanted: (log: JobLog) => boolean) {
  const { store, clock } = place;
  const key = keyOf(place, entry.facts.call);
  // Rejects if the session has been erased or deleted meanwhile.
  await store.lastRecord(place.lease, ["call.started"]);
  await store.createSession(key, null, clock.now());
  const lease = await whenFree(clock, () => store.acquire(key));
  try {
    if (!isWanted(await readJobLog(place, entry.facts.call))) return false;
    const seq = (await store.findSession(key))?.seq ?? 0;
    await store.append(lease, seq, [{ actor: "legato", ...entry, time: clock.now() }]);
    return true;
  } finally {
    // A lease that cannot be given back runs out by itself.
    await store.release(lease).catch(() => {});
  }
}

export async function recordCancelling(place: JobPlace, call: string, by: string): Promise<void> {
  const entry = { type: "job.cancelling", actor: by, facts: { call, of: place.identity } } as const;
  await appendToJobLog(place, entry, (log) => !log.end && !log.isCancelling);
}

/** `ignored`: the same body has come before, or the job has its outcome. */
type Taken = "accepted" | "ignored" | "too-many";

export async function recordCallback(place: JobPlace, call: string, body: string, isFinal = false): Promise<Taken> {
  // Facts are never erased, and a plain hash of a short body could be guessed at.
  const facts = { call, of: place.identity, digest: digest(`${place.identity} ${call} ${body}`) };
  const verdictOn = (log: JobLog): Taken => {
    if (isDecided(log) || log.callbacks.includes(facts.digest)) return "ignored";
    return log.callbacks.length < JOB_LIMITS.callbacksPerJob + Number(isFinal) ? "accepted" : "too-many";
  };
  // Looked at first without the lease, so that a flood of repeats writes nothing.
  let verdict = verdictOn(await readJobLog(place, call));
  const isWanted = (log: JobLog) => {
    verdict = verdictOn(log);
    return verdict === "accepted";
  };
  if (verdict === "accepted")
    await appendToJobLog(place, { type: "job.callback", actor: "callback", facts, content: { body } }, isWanted);
  return verdict;
}
