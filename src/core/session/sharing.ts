import { sharesOf } from "../access.ts";
import { LegatoError } from "../errors.ts";
import type { Facts } from "../journal/records.ts";
import type { SessionKey, Share, ShareChange, Sharing, Store } from "../store.ts";

const MOST_SHARES = 200;
const MOST_UNRECORDED = 1000;
const LONGEST_USER = 256;

/**
 * Gives a user access, or with `null` takes it away. It holds at once, even while a run has the session's lease and so
 * is the only one who can write to its journal.
 */
export async function changeShare(
  store: Store,
  key: SessionKey,
  change: Omit<ShareChange, "number">,
): Promise<Share[]> {
  const { user, access } = change;
  if (typeof user !== "string" || user === "" || user.length > LONGEST_USER)
    throw new LegatoError("usage", `Name the user in 1 to ${LONGEST_USER} characters.`);
  if (access !== null && access !== "read" && access !== "write")
    throw new LegatoError("usage", `access must be read or write, not ${JSON.stringify(access)}.`);
  const sharing = await store.updateSharing(key, (before) => withChange(before, change));
  await recordShareChanges(store, key);
  return sharesOf({ sharing });
}

function withChange(before: Sharing, change: Omit<ShareChange, "number">): Sharing {
  const { user, access } = change;
  if ((before.shares.find((share) => share.user === user)?.access ?? null) === access) return before;
  const others = before.shares.filter((share) => share.user !== user);
  if (access && others.length >= MOST_SHARES)
    throw new LegatoError("usage", `A session can be shared with ${MOST_SHARES} users. Unshare it with some.`);
  if (access && before.unrecorded.length >= MOST_UNRECORDED)
    throw new LegatoError("session-busy", "Its sharing has changed too often during one run. Wait for the run to end.");
  const number = before.changes + 1;
  return {
    shares: access ? [...others, { user, access }] : others,
    changes: number,
    unrecorded: [...before.unrecorded, { ...change, number }],
  };
}

/**
 * Writes changes of sharing to the journal, for the audit. Whoever makes one calls this, and so does whoever has just
 * let the session go, so one of them finds it free. What cannot be written now stays for the next call.
 */
export async function recordShareChanges(store: Store, key: SessionKey): Promise<void> {
  try {
    while ((await store.findSession(key))?.sharing?.unrecorded.length) await recordOnce(store, key);
  } catch (error) {
    if (!(error instanceof LegatoError)) throw error;
  }
}

async function recordOnce(store: Store, key: SessionKey): Promise<void> {
  const lease = await store.acquire(key);
  try {
    const { seq = 0, sharing } = (await store.findSession(key)) ?? {};
    // A crash may have come between the two writes below.
    const last = (await store.lastRecord(key, ["session.shared"]))?.facts as Facts<"session.shared"> | undefined;
    const records = (sharing?.unrecorded ?? [])
      .filter(({ number }) => number > (last?.number ?? 0))
      .map(({ by, time, ...facts }) => ({ type: "session.shared", time, actor: by, facts }));
    await store.append(lease, seq, records);
    await store.updateSharing(key, (now) => ({
      ...now,
      unrecorded: now.unrecorded.filter(({ number }) => number > (sharing?.changes ?? 0)),
    }));
  } finally {
    await store.release(lease);
  }
}
