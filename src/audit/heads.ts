import { LegatoError } from "../core/errors.ts";
import type { AuditProblem } from "./report.ts";

/** A session's last record at some moment. Its hash stands for every record up to it. */
export interface Head {
  tenant: string;
  session: string;
  seq: number;
  hash: string;
}

const MARK = "legato-head:";
const NAME = String.raw`([\w.%~!*'()-]+)`;
const HEAD = new RegExp(String.raw`${MARK}(?:${NAME}:${NAME}:([1-9]\d{0,14}):([0-9a-f]{64})\b)?`, "g");

/** One word with no delimiter, quote or number of its own, so that no spreadsheet or editor has reason to change it. */
export function formatHead({ tenant, session, seq, hash }: Head): string {
  return `${MARK}${encodeURIComponent(tenant)}:${encodeURIComponent(session)}:${seq}:${hash}`;
}

/** Keeps text that a model or user wrote from being read as a head. In JSON it means the same. */
export function withoutHeads(text: string): string {
  return text.replaceAll(MARK, String.raw`legato-head\u003a`);
}

/** The heads in any text, wherever they stand. `source` names it in errors. */
export async function readHeads(lines: AsyncIterable<string> | Iterable<string>, source: string): Promise<Head[]> {
  const heads: Head[] = [];
  let number = 0;
  for await (const line of lines) {
    number++;
    for (const [, tenant, session, seq, hash] of line.matchAll(HEAD)) {
      const names = [tenant, session].map(decoded);
      if (names[0] === undefined || names[1] === undefined || hash === undefined)
        throw new LegatoError("usage", `${source}:${number}: a head is cut short or garbled. Use an unedited copy.`);
      heads.push({ tenant: names[0], session: names[1], seq: Number(seq), hash });
    }
  }
  if (heads.length > 0) return heads;
  throw new LegatoError("usage", `${source} holds no heads. \`legato audit export --heads\` writes them.`);
}

function decoded(name: string | undefined): string | undefined {
  try {
    return name && decodeURIComponent(name);
  } catch {
    return undefined;
  }
}

/** Holds chains to the heads that were kept of them. A session may have several, from different days. */
export class KeptHeads {
  private readonly bySession = new Map<string, Map<number, Set<string>>>();

  /** Refuses heads of which none applies, since the check could then not fail. */
  constructor(heads: Head[] | undefined, tenant: string, only?: string) {
    for (const head of heads ?? []) {
      if (head.tenant !== tenant || (only !== undefined && head.session !== only)) continue;
      const hashes = this.bySession.get(head.session) ?? new Map<number, Set<string>>();
      this.bySession.set(head.session, hashes.set(head.seq, (hashes.get(head.seq) ?? new Set()).add(head.hash)));
    }
    if (!heads || this.bySession.size > 0) return;
    const subject = only === undefined ? `tenant ${tenant}` : `session ${only}`;
    throw new LegatoError("usage", `None of the kept heads is of ${subject}. Give a file that has one.`);
  }

  has(session: string): boolean {
    return this.bySession.has(session);
  }

  compare(session: string, { seq, hash }: { seq: number; hash: string }): AuditProblem[] {
    const kept = this.bySession.get(session)?.get(seq);
    if (!kept || (kept.size === 1 && kept.has(hash))) return [];
    const message = `record ${seq} is not the kept head, so it or an earlier record was rewritten`;
    return [{ session, seq, fault: "rebuilt", message }];
  }

  /** To be called once for each session that is there. */
  close(session: string, lastSeq: number): AuditProblem[] {
    const furthest = this.furthest(session);
    this.bySession.delete(session);
    if (furthest <= lastSeq) return [];
    const message = `it ends at record ${lastSeq}, but its kept head is record ${furthest}`;
    return [{ session, seq: lastSeq + 1, fault: "truncated", message }];
  }

  /** The sessions that were never closed. */
  absent(): AuditProblem[] {
    return [...this.bySession.keys()].map((session) => {
      const message = `it is gone, though its kept head is record ${this.furthest(session)}`;
      return { session, seq: 1, fault: "deleted", message };
    });
  }

  private furthest(session: string): number {
    return [...(this.bySession.get(session)?.keys() ?? [])].reduce((a, b) => Math.max(a, b), 0);
  }
}
