import type { RecordType } from "../core/journal/records.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { TraceFold } from "../trace/fold.ts";
import { traceOf } from "../trace/index.ts";
import type { Trace } from "../trace/model.ts";
import { type ErasableRecord, isDamageOrErasure } from "../trace/reading.ts";

/** The records that blame reads from all of a session. */
const OUTLINE: RecordType[] = [
  "epoch.started",
  "run.started",
  "run.steered",
  "round.started",
  "round.cut",
  "round.ended",
  "context.compacted",
  "call.submitted",
  "call.settled",
  "call.resolved",
  "undo.started",
  "undo.ended",
];

/** The bulk of a long session, read only around the call that is blamed. */
const STEPS: RecordType[] = [
  "call.received",
  "call.decided",
  "approval.requested",
  "approval.answered",
  "call.started",
  "call.staged",
];

/** A session, read only as far as blame needs it. */
export class PartialTrace {
  private records?: Promise<ErasableRecord[]>;
  private trace?: Promise<Trace>;

  constructor(
    private readonly store: Store,
    private readonly info: SessionInfo,
  ) {}

  /** The round that holds this record has its calls in full. The calls of other rounds have only their outcomes. */
  async around(seq: number, call: string): Promise<Pick<Trace, "runs" | "outside">> {
    try {
      this.records ??= this.excerpt(OUTLINE);
      const outline = await this.records;
      const starts = outline.filter(({ type }) => type === "round.started").map((record) => record.seq);
      const [from, to] = [starts.findLast((start) => start < seq), starts.find((start) => start > seq)];
      // An outside call is in no round. Its steps lie between its own first and last records.
      const isOwn = ({ facts }: ErasableRecord) => "call" in facts && facts.call === call;
      const own = outline.filter(isOwn);
      const isOutside = own[0]?.type === "call.submitted";
      let steps = await (isOutside ? this.excerpt(STEPS, own[0]?.seq, own[1]?.seq) : this.excerpt(STEPS, from, to));
      // A call that waited for approval may have been written many rounds before it ran.
      if (!isOutside && steps.find(isOwn)?.type !== "call.received") steps = await this.excerpt(STEPS, undefined, to);
      const fold = new TraceFold();
      for (const record of [...outline, ...steps].sort((a, b) => a.seq - b.seq)) fold.add(record);
      return fold;
    } catch (error) {
      if (!isDamageOrErasure(error)) throw error;
      return this.whole();
    }
  }

  whole(): Promise<Trace> {
    this.trace ??= traceOf(this.store, this.info);
    return this.trace;
  }

  private async excerpt(types: RecordType[], afterSeq?: number, throughSeq?: number): Promise<ErasableRecord[]> {
    return (await this.store.excerpt(this.info, { types, afterSeq, throughSeq })) as ErasableRecord[];
  }
}
