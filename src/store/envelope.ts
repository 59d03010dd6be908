import { digest } from "../core/digest.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import { parseObject } from "../core/json.ts";
import type { NewRecord, SessionKey } from "../core/store.ts";
import type { Blobs } from "../core/workspace.ts";

export const ENVELOPE_VERSION = 1;

/** What the chain covers. It is hashed as the JSON text that is stored, and never serialised again. */
export interface Envelope extends SessionKey {
  v: number;
  seq: number;
  time: number;
  actor: string;
  workspace: string | null;
  type: string;
  facts: object;
  content: string | null;
  blobs: string[];
  prev: string | null;
}

/** The part of an envelope that does not depend on its place in the chain. */
export type Draft = Pick<Envelope, "time" | "actor" | "type" | "facts" | "content" | "blobs">;

export interface Sealed {
  envelope: Envelope;
  text: string;
  hash: string;
}

export function checkBlob(type: string, hash: string, bytes: Uint8Array): void {
  if (digest(bytes) !== hash) throw unfit(type, `blob ${hash} is not named by its SHA-256`);
}

/** Takes the content and blobs out of the records, leaving their hashes. It does not give back blobs already `checked`. */
export function detach(
  records: NewRecord[],
  checked: Blobs = new Map(),
): { drafts: Draft[]; contents: Blobs; blobs: Blobs } {
  const allBlobs: Blobs = new Map();
  const contents: Blobs = new Map();
  const drafts = records.map(({ time, actor, type, facts, content, blobs }): Draft => {
    if (!Number.isSafeInteger(Math.floor(time))) throw unfit(type, `its time is ${time}`);
    for (const [hash, bytes] of blobs ?? []) {
      if (checked.has(hash)) continue;
      checkBlob(type, hash, bytes);
      allBlobs.set(hash, bytes);
    }
    let contentHash: string | null = null;
    if (content !== undefined) {
      // JSON escapes NULs and lone surrogates, which no driver could carry as text.
      const bytes = Buffer.from(toJson(content, type));
      contentHash = digest(bytes);
      contents.set(contentHash, bytes);
    }
    return { time, actor, type, facts, content: contentHash, blobs: [...(blobs?.keys() ?? [])].sort() };
  });
  return { drafts, contents, blobs: allBlobs };
}

/** Chains the drafts on to the record `after`. The same input always gives the same hashes. */
export function seal(
  { tenant, session }: SessionKey,
  workspace: string | null,
  after: { seq: number; hash: string | null },
  drafts: Draft[],
): Sealed[] {
  let prev = after.hash;
  return drafts.map((draft, index) => {
    const seq = after.seq + index + 1;
    const envelope: Envelope = { v: ENVELOPE_VERSION, tenant, session, seq, workspace, ...draft, prev };
    const text = toJson(envelope, draft.type);
    prev = digest(text);
    return { envelope, text, hash: prev };
  });
}

/** Undefined unless the text has this hash and is an envelope. */
export function unseal(text: unknown, hash: unknown): Envelope | undefined {
  if (typeof text !== "string" || digest(text) !== hash) return undefined;
  const envelope = parseObject(text);
  return typeof envelope?.v === "number" ? (envelope as unknown as Envelope) : undefined;
}

export function toJson(value: object, type: string): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    throw unfit(type, messageOf(error).split("\n", 1).join());
  }
}

export function unfit(type: string, reason: string): LegatoError {
  return new LegatoError("usage", `A ${type} record cannot be stored: ${reason}.`);
}
