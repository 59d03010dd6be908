import { setImmediate } from "node:timers/promises";
import type { Clock } from "../core/clock.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import type { SessionState } from "../core/journal/state.ts";
import type { ModelEvent } from "../core/model.ts";
import { REVISION } from "../core/revision.ts";
import { type Difference, differencesBetween, holdsPlaceholder } from "./differences.ts";
import { endedSooner, isNewNearMiss, revisionOf } from "./earlier-revision.ts";
import type { CheckingJournal, Listener } from "./journal.ts";
import { type Cue, wasInTheGateAt } from "./response.ts";
import { RecordedSteering } from "./steering.ts";
import { strandOf, type Tape, type Taped } from "./tape.ts";

/** Longer than any limit on silence. */
const SILENCE_MS = 2 ** 32;

export interface Mismatch {
  recorded: Taped;
  /** Absent if the core made nothing more. */
  replayed?: JournalRecord;
  differences: Difference[];
}

interface Turn {
  call: string;
  isDue(next: Taped): boolean;
  go(): void;
}

/**
 * Decides every race of one stint by the order of its records. The core waits at each port, and whenever it has come to
 * rest the director lets through the one thing that the next record needs: a chunk, a cancel, an answer or a commit.
 */
export class Director implements Listener {
  readonly clock: Clock;
  readonly state: SessionState;
  readonly steering: RecordedSteering;
  readonly suspension = new AbortController();
  mismatch?: Mismatch;
  /** Records that had to be taken as they are, since a crash lost their words or an earlier revision decided them. */
  given = 0;
  /** The core holds redacted values at this point, as it did before. */
  isRedacting = false;
  beforeCommit = () => {};
  private readonly cancelled = new AbortController();
  private turns: Turn[] = [];
  private commits: (() => void)[] = [];
  private unlocks: (() => void)[] = [];
  private stream?: { cues: Cue[]; at: number; onSilence?: () => void; deliver?: (event: ModelEvent) => void };
  private timer?: () => void;
  private skippedMs = 0;
  /** The cut for which the lane has been let as far as it had come. */
  private laneIsReadyFor?: Taped;
  private finishesAnUndo: boolean;

  constructor(
    readonly tape: Tape,
    private readonly journal: CheckingJournal,
  ) {
    this.state = journal.state;
    this.finishesAnUndo = this.state.undos.some(({ applied }) => applied === undefined);
    journal.listener = this;
    this.steering = new RecordedSteering(
      tape,
      () => this.state.round?.end !== undefined && this.isDue("new-input"),
      () => !this.state.run?.revision,
    );
    this.clock = {
      now: () => (tape.earliest?.time ?? 0) + this.skippedMs,
      after: (_delayMs, action) => {
        this.timer = action;
        return () => {
          if (this.timer === action) this.timer = undefined;
        };
      },
    };
  }

  get signal(): AbortSignal {
    return this.cancelled.signal;
  }

  /** Runs until every record has been made again, or one has not. Work that is left waiting stays so, as after a crash. */
  async direct(): Promise<void> {
    for (;;) {
      await setImmediate();
      const { earliest } = this.tape;
      if (this.mismatch || !earliest) return;
      if (!this.step()) this.mismatch = { recorded: earliest, differences: [] };
    }
  }

  check(replayed: JournalRecord): Taped | "overlooked" | undefined {
    const recorded = this.mismatch ? undefined : this.tape.counterpartOf(replayed);
    if (!recorded) return undefined;
    const isEarlier = revisionOf(recorded, this.state) < REVISION;
    if (isEarlier && isNewNearMiss(recorded, replayed)) return "overlooked";
    if (isEarlier && endedSooner(recorded, replayed)) {
      this.takeAsItIs(recorded);
      return undefined;
    }
    if (recorded.type === "call.received") this.isRedacting ||= recorded.facts.concealed === true;
    if (recorded.type === "approval.answered") this.isRedacting ||= holdsPlaceholder(recorded);
    const differences = differencesBetween(recorded, replayed, this.isRedacting, isEarlier);
    if (differences.length === 0) return recorded;
    this.mismatch = { recorded, replayed, differences };
    return undefined;
  }

  made(record: Taped): void {
    this.tape.markMade(record);
    const kind = record.type === "notice" ? record.facts.kind : undefined;
    if (record.type === "summary.attempted") this.cancelIfNothingElseRemains();
    const hasNoRound =
      record.type === "run.started" || (record.type === "run.resumed" && this.state.run?.rounds.length === 0);
    if (hasNoRound || kind === "answer" || (kind === "undo" && !this.finishesAnUndo)) this.cancelIfItEndsHere();
    if (kind === "undo") this.finishesAnUndo = false;
    // A pending call passes the gate between rounds, where a cancel leaves no cut.
    if (record.type === "call.decided" && this.state.pending.has(record.facts.call)) this.cancelIfItEndsHere();
    // From here the lane may go on to its next call, or to its end, without passing any port.
    if (record.type !== "call.settled" && record.type !== "round.ended") return;
    if (this.feed()) return;
    if (this.isDue("cancel")) queueMicrotask(() => this.cancel());
    else if (this.isDue("new-input")) queueMicrotask(() => this.steering.interrupt());
  }

  commit(): Promise<void> {
    this.beforeCommit();
    return new Promise((go) => this.commits.push(go));
  }

  unlock(): Promise<void> {
    return new Promise((go) => this.unlocks.push(go));
  }

  /** Resolves when the next record is this call's, or is one that `isDue` picks. */
  turnOf(call: string, isDue: (next: Taped) => boolean = () => false): Promise<void> {
    return new Promise((go) => this.turns.push({ call, isDue: (next) => strandOf(next) === call || isDue(next), go }));
  }

  cancel(): void {
    this.cancelled.abort();
  }

  /** A cancel that came between two rounds left no cut, only its ending. */
  cancelIfItEndsHere(): void {
    if (this.tape.earliest?.type === "run.ended") this.cancelIfNothingElseRemains();
  }

  /** The same, for one that came while the next request was being prepared. */
  cancelIfNothingElseRemains(besides?: Taped): void {
    for (const record of this.tape.ahead()) {
      if (record === besides || record.type === "epoch.started" || record.type === "context.compacted") continue;
      if (record.type === "run.ended" && record.content.error?.code === "cancelled") this.cancel();
      return;
    }
  }

  /** Written by hand, since a generator takes several steps for each event, and could lose a race that a provider won. */
  play(cues: Cue[], signal: AbortSignal): AsyncIterable<ModelEvent> {
    // The core sets its watch for silence just before it asks.
    const stream: typeof this.stream = { cues, at: 0, onSilence: this.timer };
    this.stream = stream;
    signal.addEventListener("abort", () => {
      if (this.stream === stream) this.stream = undefined;
    });
    const next = () =>
      new Promise<IteratorResult<ModelEvent>>((resolve) => {
        stream.deliver = (value) => resolve({ value });
        this.feed();
      });
    return { [Symbol.asyncIterator]: () => ({ next }) };
  }

  /** False if nothing is left that could move the core. */
  private step(): boolean {
    const { next } = this.tape;
    if (!next) return this.takeAsGiven();
    const isAboutToAsk = this.state.round && !this.state.round.end && !this.stream;
    if (isAboutToAsk && this.release("commits")) return true;
    if (this.isOvertaking(next)) {
      if (!this.giveTurn(next) && !this.release("commits")) this.laneIsReadyFor = next;
      return true;
    }
    if (this.feed() || this.takeCue()) return true;
    if (this.isDue("cancel")) {
      this.cancel();
      return true;
    }
    if (this.isDue("new-input") && this.steering.interrupt()) return true;
    if (this.giveTurn(next) || this.release("unlocks") || this.release("commits")) return true;
    return this.steering.interrupt() || this.takeAsGiven() || this.giveAnyTurn() || this.endWait();
  }

  private isOvertaking(next: Taped): boolean {
    if (next.type !== "round.cut" || this.laneIsReadyFor === next) return false;
    return (this.state.round?.calls ?? []).some(
      ({ call, settlement }) => !settlement && wasInTheGateAt(this.tape, call, next),
    );
  }

  private isDue(cause: "cancel" | "new-input"): boolean {
    const { next } = this.tape;
    return next?.type === "round.cut" && next.facts.cause === cause && !this.signal.aborted && !this.isOvertaking(next);
  }

  private dueCue(): Cue["event"] | undefined {
    const [{ next }, { stream }] = [this.tape, this];
    const cue = stream?.cues[stream.at];
    if (!cue || !next || !stream?.deliver || this.mismatch || cue.due > next.seq) return undefined;
    return cue.due === next.seq && this.isOvertaking(next) ? undefined : cue.event;
  }

  private feed(): boolean {
    const [event, { stream }] = [this.dueCue(), this];
    if (typeof event !== "object" || !stream) return false;
    const { deliver } = stream;
    stream.at++;
    stream.deliver = undefined;
    deliver?.(event);
    return true;
  }

  private takeCue(): boolean {
    const [event, { stream }] = [this.dueCue(), this];
    if (!event || !stream) return false;
    if (event === "pause" && this.release("commits")) return true;
    stream.at++;
    if (event === "suspend") this.suspension.abort();
    if (event !== "silence") return true;
    this.skippedMs = SILENCE_MS;
    stream.onSilence?.();
    this.skippedMs = 0;
    return true;
  }

  private release(kind: "commits" | "unlocks"): boolean {
    const waiting = this[kind].splice(0);
    for (const go of waiting) go();
    return waiting.length > 0;
  }

  private giveTurn(next: Taped): boolean {
    return this.give(this.turns.find(({ isDue }) => isDue(next)));
  }

  /** A lane that is too deep holds the stream up, and a core that has changed shows best by what it does instead. */
  private giveAnyTurn(): boolean {
    return this.give(this.turns.find(({ call }) => this.tape.nextOf(call)));
  }

  private give(turn: Turn | undefined): boolean {
    this.turns = this.turns.filter((other) => other !== turn);
    turn?.go();
    return turn !== undefined;
  }

  /** The wait before a response that broke off is asked for again. */
  private endWait(): boolean {
    const action = this.stream ? undefined : this.timer;
    this.timer = undefined;
    action?.();
    return action !== undefined;
  }

  /** A crash loses the words since the last call, but not a cut or a near miss that they had already caused. */
  private takeAsGiven(): boolean {
    const { earliest } = this.tape;
    const isLost =
      !this.state.round?.end && !this.tape.nextOf("response")?.type.startsWith("round") && !this.tape.nextOf("session");
    const isOfTheWords =
      earliest?.type === "round.cut" || (earliest?.type === "notice" && earliest.facts.kind === "near-miss");
    if (!earliest || !isLost || !isOfTheWords) return false;
    this.takeAsItIs(earliest);
    return true;
  }

  private takeAsItIs(record: Taped): void {
    this.journal.take(record);
    this.tape.markMade(record);
    this.given++;
  }
}
