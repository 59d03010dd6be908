import type { ReplyContext } from "../conversation/context.ts";
import { isNarration } from "../conversation/prose.ts";

/**
 * Shows a round's prose as the lane releases it. If the run's answer has a schema, prose waits for the next call, which
 * says whether it can be an attempt at the answer.
 */
export class Narration {
  private waiting?: { text: string; after: number };
  private hasStopped = false;

  constructor(private readonly run: ReplyContext) {}

  show(text: string, after: number): void {
    if (!this.run.conversation.run?.answerSchema) this.run.journal.shown?.show(text, after);
    else this.waiting = { text: (this.waiting?.text ?? "") + text, after };
  }

  /** The lane has come to a call of this tool. */
  reach(tool: string): void {
    const { waiting } = this;
    this.waiting = undefined;
    this.hasStopped ||= !isNarration(waiting?.text ?? "", tool);
    if (waiting && !this.hasStopped) this.run.journal.shown?.show(waiting.text, waiting.after);
  }
}
