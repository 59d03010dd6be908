import { FINISH } from "../core/control-tools.ts";
import { acceptedAnswer, releasedProse } from "../core/conversation/prose.ts";
import { eventOf, type JournalEvent } from "../core/journal/events.ts";
import { dataOf, type Facts, type JournalRecord, type RecordType } from "../core/journal/records.ts";
import type { RunState } from "../core/journal/rounds.ts";
import { SessionState } from "../core/journal/state.ts";
import type { SessionKey, Store, StoredRecord } from "../core/store.ts";
import { blobIfAny, findIntent } from "./reading.ts";

/** By the time of one of these, the round's calls have ended or are waiting, so its prose can be released. */
const AFTER_PROSE: RecordType[] = ["round.started", "run.parked", "run.ended"];
/** The records that later events depend on. */
const FOLDED = /^(run\.|round\.|summary\.|notice$|job\.started$|call\.(received|submitted|started|settled)$)/;
/** The fold needs an epoch, and no event says anything of it. */
const ANY_EPOCH: SessionState["conversation"]["epoch"] = {
  ...{ epoch: 0, model: "", flow: "inline", versions: [], providerTools: [] },
  ...{ system: "", tools: [], traits: [], tags: "none" },
};

/**
 * Turns stored records into events. It starts afresh with each run, so that following the latest run of a long session
 * does not mean reading all the runs before it.
 */
export class EventReader {
  private state = new SessionState();

  constructor(
    private readonly store: Store,
    private readonly key: SessionKey,
  ) {}

  get run(): RunState | undefined {
    return this.state.conversation.run;
  }

  /** The record's event, and all the released prose of the current round if that is due before it. */
  async read(stored: StoredRecord): Promise<{ prose: string; event?: JournalEvent }> {
    const record = stored as JournalRecord;
    const round = AFTER_PROSE.includes(record.type) && !this.run?.end ? this.run?.rounds.at(-1) : undefined;
    const answer = record.type === "run.ended" && this.run ? acceptedAnswer(this.run, dataOf(record)) : "";
    const prose = round ? releasedProse(round, this.run) + answer : "";
    // Looked up before the fold, so that the record can be read again if the store fails.
    const settled = record.type === "call.settled" ? record.facts : undefined;
    const [intent, blobs] = settled ? [await this.intentOf(settled, stored.seq), await this.blobsOf(settled)] : [];
    this.fold(record, stored.time);
    const context = { session: this.key.session, run: this.run, intentOf: () => intent };
    return { prose, event: eventOf({ ...record, blobs }, context) };
  }

  private fold(whole: JournalRecord, time: number): void {
    // No later event needs what a call wrote, and a server keeps this fold for every run that is being followed.
    const isSpare = whole.type === "call.received" && whole.facts.tool !== FINISH;
    const record: JournalRecord = isSpare ? { ...whole, content: { ...whole.content, said: [], args: {} } } : whole;
    if (record.type === "run.started") {
      this.state = new SessionState();
      this.state.conversation.epoch = ANY_EPOCH;
    }
    if (!FOLDED.test(record.type)) return;
    // A record may be about a call from before this run, which the fold has not seen.
    const isKnown = (call = "") => this.state.calls.all.has(call);
    const isStep = record.type === "call.started" || record.type === "job.started" || record.type === "call.settled";
    if (isStep && !isKnown(record.facts.call)) return;
    const redoesUnknown = record.type === "call.settled" && !isKnown(record.facts.of);
    this.state.fold(redoesUnknown ? { ...record, facts: { ...record.facts, of: undefined } } : record, time);
  }

  private async intentOf({ call }: Facts<"call.settled">, throughSeq: number) {
    const known = this.state.calls.all.get(call);
    return known ? known.intent : findIntent(this.store, this.key, call, throughSeq);
  }

  /** If the whole output is lost, the event has the part that the record holds. */
  private async blobsOf({ artifact }: Facts<"call.settled">) {
    if (!artifact) return undefined;
    const bytes = await blobIfAny(this.store, this.key.tenant, artifact);
    return bytes ? new Map([[artifact, bytes]]) : undefined;
  }
}
