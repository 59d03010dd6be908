import { type Clock, sleep } from "../clock.ts";
import { isWaiting } from "../executor/approval.ts";
import { readState } from "../journal/checkpoint.ts";
import type { SessionKey, Store } from "../store.ts";
import { findSession } from "./hold.ts";

const LOOK_EVERY_MS = 100;

/**
 * True once a call's question needs no more answers, and false if the signal aborts first. It only reads, since whoever
 * answers needs the session's lease.
 */
export async function waitForAnswer(
  { store, clock }: { store: Store; clock: Clock },
  key: SessionKey,
  id: string,
  signal: AbortSignal,
): Promise<boolean> {
  let [seenSeq, expiresAt] = [0, Infinity];
  for (; !signal.aborted; await sleep(clock, LOOK_EVERY_MS, signal)) {
    const { seq } = await findSession(store, key);
    if (seq === seenSeq && clock.now() < expiresAt) continue;
    const waiting = await readState(store, key, ({ calls }) => {
      const call = calls.get(id);
      return isWaiting(call, clock.now()) ? call.approval : undefined;
    });
    if (!waiting) return true;
    [seenSeq, expiresAt] = [seq, waiting.expiresAt ?? Infinity];
  }
  return false;
}
