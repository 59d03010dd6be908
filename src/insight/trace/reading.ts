import { LegatoError } from "../../core/errors.ts";
import type { Facts, RecordShapes, RecordType } from "../../core/journal/records.ts";
import type { Damage, SessionKey, Store } from "../../core/store.ts";

type ContentOf<Type extends RecordType> = RecordShapes[Type] extends { content: infer Content } ? Content : undefined;

/** A record whose content may have been erased. */
export type Remains<Type extends RecordType = RecordType> = {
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

/** All that is left of a session. Only one that fails to read is inspected, since that checks every snapshot too. */
export async function remainsOf(store: Store, key: SessionKey): Promise<{ records: Remains[]; problems: Damage[] }> {
  try {
    return { records: (await store.read(key)) as Remains[], problems: [] };
  } catch (error) {
    if (!isDamageOrErasure(error)) throw error;
    const { records, problems } = await store.inspect(key);
    return { records: records as Remains[], problems };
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
    if (error instanceof LegatoError && error.code === "store-damaged") return undefined;
    throw error;
  }
}
