import type { Flow } from "../../core/journal/conversation-records.ts";
import type { RunResult } from "../../core/journal/events.ts";
import type { JournalRecord, RecordType, Settlement } from "../../core/journal/records.ts";
import type { ModelRequest } from "../../core/model.ts";
import type { SessionCallResult } from "../../core/session/call-result.ts";
import type { RollbackOptions, RollbackResult } from "../../core/session/rollback.ts";
import type { Tree } from "./tree.ts";

export type Args = Record<string, string | boolean>;

/** A tool and its arguments. */
export interface Invocation {
  tool: string;
  args: Args;
}

/** A call as the scripted model wrote it. */
export interface WrittenCall extends Invocation {
  native: boolean;
  /** What it asks for. For `redo` and `continue_call`, that is the call that they stand for. */
  meaning: Invocation;
  /** It is written wrongly on purpose. */
  malformed: boolean;
  /** It repeats, in full, an earlier call whose outcome is unknown. */
  echo?: boolean;
}

/** A call as an outside agent makes it. */
export type KeyedCall = WrittenCall & { key: string };

export type Operation =
  /** Made side by side, through `runtime.session`. */
  | { kind: "calls"; calls: KeyedCall[] }
  | { kind: "run" }
  | { kind: "resume" }
  | { kind: "rollback"; options: RollbackOptions }
  | { kind: "answer"; call: string; verb: "approve" | "deny" | "withdraw" }
  | { kind: "resolve"; call: string; applied: boolean };

export type Ending =
  | { kind: "run"; result: RunResult }
  | { kind: "rollback"; result: RollbackResult }
  | { kind: "returned" | "answered" | "called" }
  /** It returned or threw because the machinery under it failed. `code` is absent unless that was a LegatoError. */
  | { kind: "broke"; code?: string; message: string }
  /** It crashed or froze. */
  | { kind: "lost" }
  | { kind: "hung"; why: string };

export type Fault = "crash" | "freeze" | "wake" | "journal-full" | "disk-full" | "cancel" | "power-cut";

/** At `start` and `undo-start` the runtime calls the tool. At `land` and `undo` the effect happens. */
export type ToolAction = "start" | "land" | "return" | "reconcile" | "undo-start" | "undo";

export type EventData =
  | { type: "began"; operation: Operation; flow: Flow }
  | { type: "ended"; operation: Operation; ending: Ending; tree: Tree }
  /** The session is over, and every frozen process has woken and finished. */
  | { type: "closed"; tree: Tree }
  | { type: "fault"; fault: Fault; at: string }
  /** `madeAt` is when the record was made. `tree` comes with an unknown outcome, whose files the reference model cannot predict. */
  | { type: "stored"; record: JournalRecord; madeAt: number; tree?: Tree }
  | { type: "disk"; action: string; path: string; temporary: boolean }
  | { type: "tool"; action: ToolAction; call: string; tool: string; id: string; path?: string; note?: string }
  | { type: "request"; request: ModelRequest; calls: WrittenCall[]; reply: string }
  /** Prose that a reader got, and the number of its round within the run. */
  | { type: "shown"; round: number; text: string }
  | { type: "answer"; call: string; allowed: boolean }
  /** What `session.call` gave. */
  | { type: "result"; key: string; result: SessionCallResult };

export type WorldEvent = EventData & {
  /** Virtual milliseconds. */
  when: number;
  process: number;
  /** It froze, and another has taken the session since. */
  deposed: boolean;
};

/** A stored call, matched to what was written: by its key, or by its place in the model's response. */
export interface KnownCall {
  id: string;
  number: number;
  round: number;
  written: WrittenCall | undefined;
  settlements: Settlement[];
}

/** All that could be seen from outside the runtime, in order. */
export class History {
  readonly events: WorldEvent[] = [];
  readonly calls = new Map<string, KnownCall>();
  /** Every outside call that was made, stored or not, by its key. */
  readonly keyed = new Map<string, KeyedCall>();
  /** The last round that was stored. */
  round = 0;
  private readonly stored: JournalRecord[] = [];
  private readonly unmatched = new Map<number, WrittenCall[]>();

  add(event: WorldEvent): void {
    this.events.push(event);
    if (event.type === "request") this.unmatched.set(event.process, [...event.calls]);
    if (event.type === "began" && event.operation.kind === "calls")
      for (const call of event.operation.calls) this.keyed.set(call.key, call);
    if (event.type !== "stored") return;
    const { record } = event;
    this.stored.push(record);
    if (record.type === "round.started") this.round = record.facts.round;
    if (record.type === "call.received" || record.type === "call.submitted") {
      const id = record.facts.call;
      const written =
        record.type === "call.submitted"
          ? this.keyed.get(record.content.key ?? "")
          : this.unmatched.get(event.process)?.shift();
      this.calls.set(id, { id, number: this.calls.size + 1, round: this.round, written, settlements: [] });
    }
    if (record.type === "call.settled") {
      this.calls.get(record.facts.call)?.settlements.push({ ...record.facts, ...record.content });
    }
  }

  records<Type extends RecordType>(...types: Type[]): JournalRecord<Type>[] {
    return this.stored.filter((record) => types.includes(record.type as Type)) as JournalRecord<Type>[];
  }
}

/** The record that an event stored, if it has one of these types. */
export function recordOf<Type extends RecordType>(
  event: WorldEvent,
  ...types: Type[]
): JournalRecord<Type> | undefined {
  const matches = event.type === "stored" && types.includes(event.record.type as Type);
  return matches ? (event.record as JournalRecord<Type>) : undefined;
}

/** The calls whose intent holds a plan of file changes. */
export function plannedCalls(history: History): Set<string> {
  return new Set(history.records("call.started").flatMap(({ facts }) => (facts.plan ? facts.call : [])));
}

export function numberOf(call: string): number {
  return Number(call.slice(1));
}
