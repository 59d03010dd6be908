import type { Json } from "../json.ts";
import { leavesOf } from "../redaction.ts";
import { isUntrusted } from "../targets.ts";
import type { CallLog } from "./call-log.ts";
import type { JournalRecord } from "./records.ts";
import { SourceIndex } from "./source-index.ts";

/** Something that came into the session other than as a call's outcome. It counts for calls numbered above `after`. */
export type Input = { after: number } & (
  | { source: "prompt" | "steer" | "instructions" | "attachment"; run: number; text: string }
  | { source: "note" | "result"; call: string; text: string }
  | { source: "edit" | "approval"; call: string; values: string[] }
  | { source: "provider"; tool: string; output: Json }
);

/**
 * The fold of where a value can have come from. Nothing that a model wrote is an input, so neither its replies nor a
 * summary are here. It only keeps order: nothing is searched until a call has targets.
 */
export class SourceLog {
  readonly inputs: Input[] = [];
  /** A call's number when it starts, and the same number negated when it has then settled. */
  readonly steps: number[] = [];
  private run = 0;
  private instructions?: string;

  /** A cache that lasts as long as this state. It is not enumerable, which keeps it out of checkpoints. */
  get index(): SourceIndex {
    const value = new SourceIndex();
    Object.defineProperty(this, "index", { value });
    return value;
  }

  /** About how many bytes the index has grown by since this was last asked. */
  takeGrowth(): number {
    return Object.hasOwn(this, "index") ? this.index.takeGrowth() : 0;
  }

  fold(record: JournalRecord, calls: CallLog): void {
    const after = calls.all.size;
    switch (record.type) {
      case "run.started":
        this.startRun(record, after);
        return;
      case "run.steered":
        this.inputs.push({ after, source: "steer", run: this.run, text: record.content.text });
        return;
      case "provider.called":
        this.inputs.push({ after, source: "provider", tool: record.facts.tool, output: record.content.output ?? null });
        return;
      case "job.started":
        if (record.content.message)
          this.inputs.push({ after, source: "result", call: record.facts.call, text: record.content.message });
        return;
      case "approval.answered": {
        const { call } = record.facts;
        const { note, args } = record.content;
        if (note) this.inputs.push({ after, source: "note", call, text: note });
        if (!args) return;
        // A form sends every argument back, and the approver has given only those that changed.
        const asked = new Set(leavesOf(calls.get(call).approval?.args ?? {}));
        // An edit is made after its call, and counts for it all the same.
        this.inputs.push({ after: 0, source: "edit", call, values: leavesOf(args).filter((one) => !asked.has(one)) });
        return;
      }
      case "call.decided": {
        const { call, by } = record.facts;
        const shown = calls.get(call).approval?.circumstances?.targets?.filter(isUntrusted);
        if (shown?.length && by.length > 0)
          this.inputs.push({ after: 0, source: "approval", call, values: shown.map(({ value }) => value) });
        return;
      }
      case "call.started":
        this.steps.push(calls.get(record.facts.call).number);
        return;
      case "call.settled": {
        const { intent, number } = calls.get(record.facts.call);
        if (intent) this.steps.push(-number);
      }
    }
  }

  private startRun({ facts, content }: JournalRecord<"run.started">, after: number): void {
    const { run } = facts;
    const instructions = content.scope?.instructions;
    // Legato wrote the prompt of a run that follows up on a call, or that applies a pasted reply.
    if (!facts.followsUp && !facts.setup?.singleRound)
      this.inputs.push({ after, source: "prompt", run, text: content.prompt });
    if (instructions && instructions !== this.instructions)
      this.inputs.push({ after, source: "instructions", run, text: instructions });
    for (const text of content.attachments)
      if (typeof text === "string") this.inputs.push({ after, source: "attachment", run, text });
    this.run = run;
    this.instructions = instructions;
  }
}
