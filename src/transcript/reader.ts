import { Thread, type ViewOptions } from "../chat/thread.ts";
import { acceptedAnswer, releasedProse } from "../core/conversation/prose.ts";
import { isReached, type Quorum, quorumOf, withYeses } from "../core/executor/quorum.ts";
import type { JournalEvent } from "../core/journal/events.ts";
import type { JournalRecord, RecordType } from "../core/journal/records.ts";
import type { ModelCall, RoundState, RunState } from "../core/journal/rounds.ts";
import { REDACTED } from "../core/redaction.ts";
import type { SessionKey, Store, StoredRecord } from "../core/store.ts";
import { EventReader } from "../trace/event-reader.ts";

/** These can change a card after its run has ended. */
export const CARD_RECORDS: RecordType[] = [
  "approval.requested",
  "approval.answered",
  "job.started",
  "call.settled",
  "call.resolved",
];
const RECORDS: RecordType[] = [
  ...(["run.started", "run.resumed", "run.steered", "run.parked", "run.ended"] as const),
  ...(["round.started", "round.cut", "round.ended", "call.received", "call.submitted", "call.started"] as const),
  ...CARD_RECORDS,
];
const ANCHOR_CHARS = 24;

export interface Viewer extends ViewOptions {
  /** Whether the reader's yes would count. */
  mayApprove(quorum: Quorum): boolean;
}

/** A round whose prose and cards are being put in the order that the model wrote them. */
interface Layout {
  run: RunState;
  round: RoundState;
  /** How many of its calls have their card. */
  cards: number;
  /** What has been passed on of the prose behind the last card. */
  written: string;
  /** While the response arrives: its prose so far, by the number of its calls ahead. */
  shown: string[];
  lastBatch: number;
}

/** Reads a session from the start of one run on, as messages. Reading again goes on from where it stopped. */
export class TranscriptReader {
  readonly thread: Thread;
  private readonly events: EventReader;
  private layout?: Layout;
  /** What has happened to calls whose card waits for the prose ahead of it. */
  private readonly held = new Map<string, (() => void)[]>();
  private readonly quorums = new Map<string, Quorum>();

  constructor(
    private readonly store: Store,
    private readonly key: SessionKey,
    private readonly viewer: Viewer,
    private afterSeq: number,
  ) {
    this.thread = new Thread(viewer);
    this.events = new EventReader(store, key);
  }

  async read(throughSeq?: number): Promise<void> {
    for (let isBehind = true; isBehind; ) {
      // Prose is stored after the calls ahead of it, so it is read first.
      const { layout } = this;
      const isArriving = layout && !layout.round.end;
      const pieces = isArriving ? await this.store.readShown(this.key, layout.round.number, layout.lastBatch) : [];
      for (const record of await this.store.excerpt(this.key, { types: RECORDS, afterSeq: this.afterSeq, throughSeq }))
        await this.take(record);
      for (const { after, text, batch = 0 } of pieces) {
        if (!layout) break;
        const index = layout.round.calls.findLastIndex(({ number }) => number <= after) + 1;
        layout.shown[index] = (layout.shown[index] ?? "") + text;
        layout.lastBatch = batch;
      }
      isBehind = this.layout !== layout && this.layout !== undefined && !this.layout.round.end;
    }
    this.layOut(false);
  }

  async take(stored: StoredRecord): Promise<void> {
    const record = stored as JournalRecord;
    const { event } = await this.events.read(stored);
    this.afterSeq = stored.seq;
    if (record.type === "round.started" || record.type === "run.ended") this.endRound();
    if (record.type === "run.parked") this.layOut(false);
    if (record.type === "call.received") this.held.set(record.facts.call, []);
    const call = "call" in record.facts && record.type !== "round.cut" ? record.facts.call : undefined;
    const show = () => this.show(record, event);
    if (call === undefined || this.thread.knows(call)) show();
    else this.held.get(call)?.push(show);
  }

  private show(record: JournalRecord, event: JournalEvent | undefined): void {
    const { thread, viewer } = this;
    const { run } = this.events;
    if (record.type === "run.steered")
      thread.steer({ id: record.facts.id, text: record.content.text, user: record.actor });
    else if (record.type === "call.resolved")
      thread.change(record.facts.call, { status: record.facts.applied ? "ok" : "failed" });
    else if (record.type === "approval.requested" && event?.type === "approval.requested") {
      // A call that redoes another names only what differs, and its question has the whole.
      thread.change(event.call, { args: record.content.args });
      const quorum = quorumOf(record.facts, []);
      this.quorums.set(event.call, quorum);
      thread.ask(event, viewer.mayApprove(quorum));
    } else if (event) {
      if (event.type === "run.ended" && run) thread.take({ type: "text", text: acceptedAnswer(run, event) });
      thread.take(event);
    }

    if (record.type === "approval.answered" && record.facts.decision === "allow") this.countYes(record);
    if (record.type === "run.started" && !record.facts.followsUp) {
      const { facts, content } = record;
      // An image comes behind a text that names it.
      const attachments = content.attachments.filter((one) => typeof one === "string").length;
      thread.prompt({ id: facts.messageId, text: content.prompt, user: facts.principal.user, attachments });
    }
    const round = run?.rounds.at(-1);
    if (record.type === "round.started" && run && round)
      this.layout = { run, round, cards: 0, written: "", shown: [], lastBatch: 0 };
  }

  private countYes({ actor: by = "", facts: { call, roles } }: JournalRecord<"approval.answered">): void {
    const before = this.quorums.get(call);
    if (!before) return;
    const quorum = withYeses(before, [{ by, roles }]);
    this.quorums.set(call, quorum);
    if (isReached(quorum)) this.thread.change(call, { status: "approved", question: undefined });
    else if (!this.viewer.mayApprove(quorum)) this.thread.change(call, { question: undefined });
  }

  private endRound(): void {
    this.layOut(true);
    this.layout = undefined;
  }

  /** Passes on prose and cards in turn, as far as their order is certain. */
  private layOut(isOver: boolean): void {
    const { layout } = this;
    if (!layout) return;
    const { calls, end } = layout.round;
    const released = end && releasedProse(layout.round, layout.run);
    for (; ; layout.cards++) {
      const [previous, next] = [calls[layout.cards - 1], calls[layout.cards]];
      const start = previous?.proseBefore ?? 0;
      const prose = released?.slice(start, next?.proseBefore) ?? layout.shown[layout.cards] ?? "";
      const text = unwritten(prose, layout.written);
      if (text !== "") {
        layout.written = prose;
        this.thread.take({ type: "text", text });
      }
      if (!next || !(isOver || this.isDue(next, previous, prose, layout.round))) return;
      layout.written = "";
      for (const show of this.held.get(next.id) ?? []) show();
      this.held.delete(next.id);
    }
  }

  /** A card is due once no more prose can come ahead of it. Behind an open call, it also waits for some news of its own. */
  private isDue(call: ModelCall, previous: ModelCall | undefined, prose: string, { end, calls }: RoundState): boolean {
    const start = previous?.proseBefore ?? 0;
    const rest = end?.prose.slice(start + prose.length, call.proseBefore);
    const hasAllProse = start + prose.length >= call.proseBefore || rest?.trim() === "";
    if (previous && !previous.settlement) return hasAllProse && (this.held.get(call.id)?.length ?? 0) > 1;
    return hasAllProse || (end !== undefined && calls.every((one) => one.number >= call.number || one.settlement));
  }
}

/**
 * What `prose` adds to what was `written` of it. The stored response can differ from what was shown as it arrived, where
 * a value has been masked since, or the start turned out to be reasoning.
 */
function unwritten(prose: string, written: string): string {
  if (prose.startsWith(written)) return prose.slice(written.length);
  if (written.startsWith(prose)) return "";
  const [placeholder] = prose.match(REDACTED) ?? [];
  const start = placeholder ? prose.indexOf(placeholder) : -1;
  if (placeholder && written.startsWith(prose.slice(0, start))) {
    // Skip the value, whose length is not known, up to where the two read alike again.
    const rest = prose.slice(start + placeholder.length);
    const [next = ""] = rest.slice(0, ANCHOR_CHARS).split("[");
    let end = start + 1;
    while (!next.startsWith(written.slice(end, end + next.length))) end++;
    return unwritten(rest, written.slice(end));
  }
  const anchor = written.trimEnd().slice(-ANCHOR_CHARS);
  const at = prose.lastIndexOf(anchor);
  return at < 0 ? prose : prose.slice(at + anchor.length);
}
