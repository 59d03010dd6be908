import { isOutput } from "../core/conversation/response-bounds.ts";
import type { ModelEvent } from "../core/model.ts";
import { AbnormalStop } from "./stop-reasons.ts";

const MB = 1024 * 1024;
/** Room for a whole response in one event, escaped twice, and for a long call that waits behind another. */
const MOST_WITHOUT_OUTPUT = 64 * MB;
/** About 1.5 million tokens, in the wordiest wire format. */
const MOST_IN_ALL = 384 * MB;

/** Bounds what an adapter takes in. The core bounds what comes out, but cannot see what a decoder holds back. */
export class StreamSize {
  private total = 0;
  private sinceOutput = 0;

  /** Throws once the response is too large. */
  add(bytes: number): void {
    this.total += bytes;
    this.sinceOutput += bytes;
    if (this.sinceOutput > MOST_WITHOUT_OUTPUT) throw endless(`${MOST_WITHOUT_OUTPUT / MB} MB with no output in it`);
    if (this.total > MOST_IN_ALL) throw endless(`${MOST_IN_ALL / MB} MB`);
  }

  note(event: ModelEvent): void {
    if (isOutput(event)) this.sinceOutput = 0;
  }
}

/** Asking again would only bring as much again. */
const endless = (amount: string) => new AbnormalStop("endless", false, `it sent more than ${amount}`);
