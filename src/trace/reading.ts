import { LegatoError } from "../core/errors.ts";
import { pagesAfter } from "../core/journal/checkpoint.ts";
import type { Facts, RecordShapes, RecordType } from "../core/journal/records.ts";
import type { Damage, SessionKey, Store } from "../core/store.ts";
import { isDamage } from "../store/driver.ts";

type ContentOf<Type extends RecordType> = "content" extends keyof RecordShapes[Type]
  ? RecordShapes[Type]["content"]
  : undefined;

/** A record whose content may have been erased. */
export type ErasableRecord<Type extends RecordType = RecordType> = {
  [T in Type]: {
    type: T;
    seq: number;
    time: number;
    actor: string;
    facts: Facts<T>;
    content?: ContentOf<T>;
    erased?: boolean;
  };
}[Type];

type RecordPage = { records: ErasableRecord[]; problems: Damage[] };
export type RecordPages = AsyncIterable<RecordPage> | RecordPage[];

/**
 * Gives `read` all that is left of a session, a page at a time. Only one that fails to read is inspected, since that
 * checks every snapshot too, and `read` is then called again from the start.
 */
export async function readSurviving<Result>(
  store: Store,
  key: SessionKey,
  read: (pages: RecordPages) => Promise<Result>,
): Promise<Result> {
  async function* sound(): AsyncIterable<RecordPage> {
    for await (const page of pagesAfter(store, key, { seq: 0 }))
      yield { records: page as ErasableRecord[], problems: [] };
  }
  const inspected = () => read(store.chain(key) as RecordPages);
  try {
    return await read(sound());
  } catch (error) {
    if (!isDamageOrErasure(error)) throw error;
    // It may be erased between two pages, which happens only once.
    return inspected().catch((later) => (isDamageOrErasure(later) ? inspected() : Promise.reject(later)));
  }
}

export function isDamageOrErasure(error: unknown): error is LegatoError {
  return error instanceof LegatoError && (error.code === "store-damaged" || error.code === "session-erased");
}

/** Nothing if it was erased, lost or altered. */
export async function blobIfAny(store: Store, tenant: string, hash: string): Promise<Uint8Array | undefined> {
  try {
    return await store.readBlob(tenant, hash);
  } catch (error) {
    if (isDamage(error)) return undefined;
    throw error;
  }
}

/** A call's latest intent. The search goes back from `throughSeq`, so give the number of its outcome if that is known. */
export async function findIntent(
  store: Store,
  { tenant, session }: SessionKey,
  call: string,
  throughSeq?: number,
): Promise<Facts<"call.started"> | undefined> {
  const filter = { tenant, sessions: [session], types: ["call.started"], mentions: call, latest: true, throughSeq };
  const [found] = await store.scan(filter);
  if (!found) return undefined;
  const intent = found.facts as Facts<"call.started">;
  // Another call's intent may mention the id too, as the name of a file.
  return intent.call === call ? intent : findIntent(store, { tenant, session }, call, found.seq - 1);
}
