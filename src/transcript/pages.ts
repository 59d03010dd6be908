import { type ChatMessage, hasEnded, type Transcript } from "../chat/messages.ts";
import { LegatoError } from "../core/errors.ts";
import type { Facts } from "../core/journal/records.ts";
import { sizeOfJson } from "../core/json.ts";
import type { ScanFilter, SessionKey, Store } from "../core/store.ts";
import { CARD_RECORDS, TranscriptReader, type Viewer } from "./reader.ts";

export const PAGE_RUNS = { usual: 50, most: 200 };
/** A page ends with the run that takes it past this size. */
const PAGE_BYTES = 4 * 1024 * 1024;

export interface PageOptions {
  /** How many runs, each with its prompt and all that answers it. Default 50, and at most 200. */
  limit?: number;
  /** Only runs ahead of the one with this number. By default, the latest. */
  before?: number;
}

export type RunStart = Facts<"run.started"> & { seq: number };

/** Finds records of one session by their facts. */
export function scanOf(store: Store, { tenant, session }: SessionKey, filter: Omit<ScanFilter, "tenant" | "sessions">) {
  return store.scan({ tenant, sessions: [session], ...filter });
}

export async function runStartsOf(store: Store, key: SessionKey): Promise<RunStart[]> {
  const records = await scanOf(store, key, { types: ["run.started"] });
  return records.map(({ seq, facts }) => ({ ...(facts as Facts<"run.started">), seq }));
}

/** The journal keeps what a compaction takes from the model, so the transcript is whole. */
export async function readTranscript(
  store: Store,
  key: SessionKey,
  viewer: Viewer,
  { limit = PAGE_RUNS.usual, before = Infinity }: PageOptions = {},
): Promise<Transcript> {
  if (!Number.isInteger(limit) || limit < 1 || limit > PAGE_RUNS.most)
    throw new LegatoError("usage", `limit must be a whole number from 1 to ${PAGE_RUNS.most}.`);
  if (typeof before !== "number" || !(before >= 1))
    throw new LegatoError("usage", "before must be a run's number, as an earlier page gave it.");
  const starts = await runStartsOf(store, key);
  const runs: ChatMessage[][] = [];
  let index = starts.findLastIndex(({ run }) => run < before);
  for (let bytes = 0; index >= 0 && runs.length < limit && bytes < PAGE_BYTES; index--) {
    const messages = await readRun(store, key, viewer, starts[index]?.seq ?? 0, starts[index + 1]?.seq);
    bytes += sizeOfJson(messages);
    runs.unshift(messages);
  }
  return { messages: runs.flat(), before: index < 0 ? null : (starts[index + 1]?.run ?? null) };
}

/** One run's messages, with what later became of its calls. */
async function readRun(store: Store, key: SessionKey, viewer: Viewer, start: number, nextStart: number | undefined) {
  const reader = new TranscriptReader(store, key, viewer, start - 1);
  await reader.read(nextStart && nextStart - 1);
  const { messages } = reader.thread;
  for (const part of nextStart ? messages.flatMap(({ parts }) => parts) : []) {
    if (part.type !== "call" || (hasEnded(part) && part.status !== "unknown")) continue;
    const later = await scanOf(store, key, { types: CARD_RECORDS, mentions: part.call, afterSeq: nextStart });
    for (const { type, seq, facts } of later) {
      const record = "call" in facts && facts.call === part.call && (await store.lastRecord(key, [type], seq));
      if (record) await reader.take(record);
    }
  }
  return messages;
}
