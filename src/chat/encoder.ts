import { approvalIdOf, type ChatCall, type ChatError } from "./messages.ts";
import type { Update } from "./thread.ts";

/** Turns updates into one protocol's events. An update that the client already has gives none. */
export interface Encoder<Event> {
  start(): Event[];
  write(update: Update): Event[];
  finish(error?: ChatError): Event[];
}

/** How much of each text a client has, so that none is sent twice. */
export class SentText {
  constructor(private readonly lengths = new Map<string, number>()) {}

  /** The part of the update that is new, which then counts as sent. */
  take(id: string, { delta, end }: Extract<Update, { kind: "text" }>): string {
    const missing = end - (this.lengths.get(id) ?? 0);
    if (missing <= 0) return "";
    this.lengths.set(id, end);
    return delta.slice(-missing);
  }
}

/** Differs whenever a client's card should. */
export function versionOf(call: ChatCall): string {
  return `${call.status} ${approvalIdOf(call)} ${call.job?.deadline}`;
}

/** A client's id for one part of a message. */
export function partIdOf({ message, index }: Exclude<Update, { kind: "message" }>): string {
  return message.role === "user" ? message.id : `${message.id}.p${index}`;
}
