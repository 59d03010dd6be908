import { LegatoError } from "../../core/errors.ts";
import type { JournalRecord } from "../../core/journal/records.ts";
import type { NewRecord } from "../../core/store.ts";
import type { SessionStore } from "./memory-store.ts";
import { type SimulatedProcess, START_OF_TIME } from "./process.ts";

/** The store as one process has it: a request and its answer each take time, and the process may crash before either. */
export function faultyStore(process: SimulatedProcess, onAcquired = () => {}): SessionStore {
  const { world } = process;
  const { store } = world;
  let full = false;

  /** The scheduler waits for the real store, so its speed has no bearing on the order of events. */
  function ask<Result>(name: string, request: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const serve = async () => {
        const answer = await request().then(
          (result) => () => resolve(result),
          (error: unknown) => () => reject(error),
        );
        process.schedule(world.latency("storeMs"), answer, `store, after ${name}`);
      };
      process.schedule(world.latency("storeMs"), serve, `store, before ${name}`);
    });
  }

  function checkSpace(at: string): void {
    full ||= process.injects("journal-full", at);
    if (full) throw new LegatoError("store-unavailable", "The store's disk is full.");
  }

  function logStored({ blobs: _blobs, ledger: _ledger, time, ...stored }: NewRecord): void {
    const record = stored as JournalRecord;
    const isUnknown = record.type === "call.settled" && record.facts.outcome === "unknown";
    process.log({
      type: "stored",
      record,
      madeAt: time - START_OF_TIME,
      tree: isUnknown ? world.disk.tree() : undefined,
    });
  }

  return {
    createSession: (...given) => ask("createSession", () => store.createSession(...given)),
    findSession: (key) => ask("findSession", () => store.findSession(key)),
    acquire: (key) =>
      ask("acquire", async () => {
        // It could rightly take the session again for its later calls, but the checkers follow one process at a time.
        if (process.deposed) throw new LegatoError("session-busy", "Another process has the session.");
        process.lease = await store.acquire(key);
        onAcquired();
        return process.lease;
      }),
    release: (lease) =>
      ask("release", async () => {
        await store.release(lease);
        process.lease = undefined;
      }),
    append: (lease, expectedSeq, records) =>
      ask("append", async () => {
        checkSpace("append");
        await store.append(lease, expectedSeq, records);
        for (const record of records) logStored(record);
        checkSpace("append, which went through");
      }),
    read: (...given) => ask("read", () => store.read(...given)),
    addShown: (...given) =>
      ask("addShown", async () => {
        checkSpace("addShown");
        return store.addShown(...given);
      }),
    readShown: (...given) => ask("readShown", () => store.readShown(...given)),
    readBlob: (...given) => ask("readBlob", () => store.readBlob(...given)),
    readLedger: (...given) => ask("readLedger", () => store.readLedger(...given)),
    lockWorkspace: (...given) =>
      ask("lockWorkspace", async () => {
        checkSpace("lockWorkspace");
        return store.lockWorkspace(...given);
      }),
    unlockWorkspace: (...given) =>
      ask("unlockWorkspace", async () => {
        checkSpace("unlockWorkspace");
        return store.unlockWorkspace(...given);
      }),
  };
}
