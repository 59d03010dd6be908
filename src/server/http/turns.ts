import { Queues } from "../../core/queues.ts";
import { type Caller, identityOf } from "../identity/caller.ts";
import { Refusal } from "../refusal.ts";

const REPORTS_MADE_AT_ONCE = 2;
const REPORTS_SENT_AT_ONCE = 4;
const PIECE_BYTES = 64 * 1024;

/**
 * A report takes memory in proportion to the journals that it reads, until its last byte is sent. So a tenant's reports
 * are made a few at a time, and a caller that is slow to take its own delays only itself.
 */
export class ReportTurns {
  private readonly making = new Queues(REPORTS_MADE_AT_ONCE);
  private readonly sending = new Queues(REPORTS_SENT_AT_ONCE);

  async answer(caller: Caller, signal: AbortSignal, make: () => Promise<Response>): Promise<Response> {
    const sent = await this.sending.enter(identityOf(caller));
    const made = await this.making.enter(caller.tenant);
    try {
      if (signal.aborted) throw new Refusal("bad-request", "The caller hung up.");
      signal.addEventListener("abort", sent);
      const response = await make();
      if (!response.body) sent();
      return new Response(response.body && inPieces(response.body, sent), response);
    } catch (error) {
      sent();
      throw error;
    } finally {
      made();
    }
  }
}

/** In small pieces, since a connection takes a piece of any size at once, and would seem to be done with it. */
function inPieces(body: ReadableStream<Uint8Array>, onEnd: () => void): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  let unsent: Uint8Array = new Uint8Array();
  return new ReadableStream({
    async pull(controller) {
      while (unsent.length === 0) {
        const { value } = await reader.read().catch((error) => {
          onEnd();
          throw error;
        });
        if (!value) {
          onEnd();
          return controller.close();
        }
        unsent = value;
      }
      controller.enqueue(unsent.subarray(0, PIECE_BYTES));
      unsent = unsent.subarray(PIECE_BYTES);
    },
    cancel(reason) {
      onEnd();
      return reader.cancel(reason);
    },
  });
}
