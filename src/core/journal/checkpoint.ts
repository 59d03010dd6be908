import { digest } from "../digest.ts";
import { LegatoError } from "../errors.ts";
import { sizeOfJson } from "../json.ts";
import type { Lease, SessionKey, Store, StoredRecord } from "../store.ts";
import { CallLog } from "./call-log.ts";
import { CheckLog } from "./check-log.ts";
import { Conversation } from "./conversation.ts";
import { FileKnowledgeBase } from "./knowledge.ts";
import { decodeGraph, encodeGraph } from "./object-graph.ts";
import type { JournalRecord } from "./records.ts";
import { Refusals } from "./refusals.ts";
import { inputsOf, newRun, trackProgress } from "./run-state.ts";
import { SourceLog } from "./sources.ts";
import { Spending } from "./spending.ts";
import { SessionState } from "./state.ts";

// A fold starts from the best of three places: the state that this process kept when it last used the session, the
// checkpoint in the store, or the first record. The first two are caches, and are dropped at any doubt.

/** Every class that the state holds an instance of. */
export const CLASSES = {
  SessionState,
  CallLog,
  CheckLog,
  Conversation,
  Spending,
  FileKnowledgeBase,
  Refusals,
  SourceLog,
};

/** A shorter journal is folded from its start, which costs about as much as a checkpoint would. */
const LEAST_RECORDS_KEPT = 64;
/** A few records can still be large, as when a command has changed thousands of files. */
const LEAST_SIZE_KEPT = 4 * 1024 * 1024;
const LEAST_RECORDS_SAVED = 256;
/** Most sessions are never opened again, and writing a checkpoint takes longer than one fold does. */
const LEAST_RECORDS_SAVED_BY_FIRST_HOLDER = 8192;
/** The journal grows by this share between checkpoints, so that all of them together cost in proportion to it. */
const GROWTH_BETWEEN_SAVES = 1 / 8;
/** Few, large records are read about as fast as a copy of them, which would only take up room. */
const MOST_SIZE_PER_RECORD = 16_384;

/** A session's state as of one record. */
export interface Folded {
  state: SessionState;
  seq: number;
  /** That record's hash. Empty before the first. */
  hash: string;
  /** About how many bytes of memory the state takes. */
  size: number;
  /** The record that the stored checkpoint stands for, as far as this process knows. */
  savedSeq: number;
}

const unfolded = (): Folded => ({ state: new SessionState(), seq: 0, hash: "", size: 0, savedSeq: 0 });

const isWorthKeeping = ({ seq, size }: Pick<Folded, "seq" | "size">) =>
  seq >= LEAST_RECORDS_KEPT || size >= LEAST_SIZE_KEPT;

/** The state at the session's head. It is the caller's to change, until it hands it to `keepState`. */
export function loadState(store: Store, key: SessionKey): Promise<Folded> {
  return store.checkpoints?.memory.inTurn(key, () => load(store, key)) ?? load(store, key);
}

/** Looks at a session's state without holding the session. Others use the state afterwards, so `look` must not keep it. */
export function readState<Result>(
  store: Store,
  key: SessionKey,
  look: (state: SessionState) => Result | Promise<Result>,
): Promise<Result> {
  const memory = store.checkpoints?.memory;
  async function read() {
    const folded = await load(store, key);
    try {
      return await look(folded.state);
    } finally {
      if (isWorthKeeping(folded)) memory?.keep(key, folded);
    }
  }
  return memory?.inTurn(key, read) ?? read();
}

/**
 * Keeps a holder's state, which must be that of the stored journal, for the next to open the session. One that has not
 * written, such as `gc` or a preview, adds no checkpoint either.
 */
export async function keepState(
  store: Store,
  lease: Lease,
  folded: Omit<Folded, "hash">,
  openedAtSeq: number,
): Promise<void> {
  const { checkpoints } = store;
  const { state, seq, size } = folded;
  if (!checkpoints || !isWorthKeeping(folded)) return;
  const [last] = await store.read(lease, seq - 1);
  if (!last) return;
  const kept = { ...folded, hash: last.hash };
  const least = openedAtSeq === 0 ? LEAST_RECORDS_SAVED_BY_FIRST_HOLDER : LEAST_RECORDS_SAVED;
  const isDue = seq - kept.savedSeq >= Math.max(least, seq * GROWTH_BETWEEN_SAVES);
  try {
    if (seq === openedAtSeq || !isDue || size > seq * MOST_SIZE_PER_RECORD) return;
    // Set first, so that a store that cannot take the checkpoint is not asked again after every run.
    kept.savedSeq = seq;
    await checkpoints.write(lease, { seq, hash: last.hash, version: foldVersion() }, encodeGraph(state, CLASSES));
  } finally {
    checkpoints.memory.keep(lease, kept);
  }
}

/**
 * The records after `from`, a page at a time, checked against the chain. Rejects with `store-damaged` if the journal
 * does not hold that record with that hash.
 */
export async function* pagesAfter(
  store: Store,
  key: SessionKey,
  from: { seq: number; hash?: string },
  firstPageRecords?: number,
): AsyncGenerator<StoredRecord[]> {
  // That record is read again, which links the rest to it.
  let link = from.hash;
  const afterSeq = link ? from.seq - 1 : from.seq;
  for await (const page of store.readPages?.(key, afterSeq, firstPageRecords) ?? [await store.read(key, afterSeq)]) {
    if (link && page.length > 0) {
      if (page.shift()?.hash !== link) break;
      link = undefined;
    }
    yield page;
  }
  if (link) throw new LegatoError("store-damaged", `Record ${from.seq} of session ${key.session} has changed.`);
}

async function load(store: Store, key: SessionKey): Promise<Folded> {
  const fromMemory = async () => store.checkpoints?.memory.take(key) as Folded | undefined;
  for (const cached of [fromMemory, () => fromCheckpoint(store, key)]) {
    try {
      const folded = await cached();
      if (folded) return await foldRest(store, key, folded);
    } catch (error) {
      // Whatever else is wrong is either the cache's fault, or will be met again in the journal itself.
      if (error instanceof LegatoError && error.code === "store-unavailable") throw error;
    }
  }
  return foldRest(store, key, unfolded());
}

async function fromCheckpoint(store: Store, key: SessionKey): Promise<Folded | undefined> {
  const checkpoint = await store.checkpoints?.read(key);
  if (!checkpoint || checkpoint.version !== foldVersion()) return undefined;
  const { seq, hash, size, parts } = checkpoint;
  return { state: (await decodeGraph(parts, CLASSES)) as SessionState, seq, hash, size: 2 * size, savedSeq: seq };
}

async function foldRest(store: Store, key: SessionKey, folded: Folded): Promise<Folded> {
  for await (const page of pagesAfter(store, key, folded)) {
    for (const record of page) {
      folded.state.fold(record as JournalRecord, record.time);
      folded.size += sizeOfJson(record.facts) + sizeOfJson(record.content);
      folded.seq = record.seq;
      folded.hash = record.hash;
    }
  }
  return folded;
}

/** Changes with the fold's source text, so that nobody has to remember to raise it. The store adds the release's number. */
function foldVersion(): string {
  return digest([...Object.values(CLASSES), inputsOf, newRun, trackProgress].join()).slice(0, 16);
}
