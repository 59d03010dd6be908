import { Steering } from "../core/conversation/steering.ts";
import type { Tape } from "./tape.ts";

/** Has words for the run whenever they are the next thing in the journal. */
export class RecordedSteering extends Steering {
  private isInterrupting = false;

  /** `mayCutNow`: the response is over and the lane has come as far as it had, so a cut would fall where it did. */
  constructor(
    private readonly tape: Tape,
    private readonly mayCutNow: () => boolean,
    /** Under the first release, new words skipped the calls that waited for approval. */
    private readonly alwaysWithdraws: () => boolean,
  ) {
    super();
  }

  /** Speaks while a lane is open. False if none is, or if there is nothing to say. */
  interrupt(): boolean {
    const { next } = this.tape;
    this.isInterrupting = true;
    this.listener?.();
    this.isInterrupting = false;
    return this.tape.next !== next;
  }

  override take(): ReturnType<Steering["take"]> {
    const { tape } = this;
    const words: ReturnType<Steering["take"]> = [];
    const first = tape.nextOf("steering");
    const isDue = first && tape.next && first.seq <= tape.next.seq;
    if (!isDue || (first !== tape.next && !this.isInterrupting && !this.mayCutNow())) return words;
    for (let record = tape.at(first.seq); record?.type === "run.steered"; record = tape.at(record.seq + 1)) {
      const withdraws = record.facts.withdraws ?? (this.alwaysWithdraws() || undefined);
      words.push({ text: record.content.text, by: record.actor, id: record.facts.id, withdraws, answer() {} });
    }
    return words;
  }
}
