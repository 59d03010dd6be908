import type { ReplyContext } from "../conversation/context.ts";
import { startEpochIfChanged } from "../conversation/epoch.ts";
import { endingOfReply } from "../conversation/progress.ts";
import { receiptsFor } from "../conversation/receipts.ts";
import { ResponseBounds } from "../conversation/response-bounds.ts";
import { hashOfRequest, nextRequest } from "../conversation/transcript.ts";
import { parkedCall } from "../conversation/waiting.ts";
import { messageOf } from "../errors.ts";
import type { RoundStop, RunError } from "../journal/conversation-records.ts";
import type { RunResult } from "../journal/events.ts";
import type { RoundState, RunState } from "../journal/rounds.ts";
import { repairFiles } from "../recovery/power-cut.ts";
import { NO_USAGE } from "../tokens.ts";
import { Lane } from "./lane.ts";
import { runAnswered } from "./pending.ts";
import { ResponseReader } from "./response.ts";
import { drainUntilCancelled } from "./round.ts";
import type { Resumption, RunInput } from "./run.ts";
import { announceRun, CANCELLED, endRun, parkRun, recordResume, recordRunStart } from "./run.ts";
import { undoShortBody } from "./short-body.ts";

// A reply that was written elsewhere, such as in a chat's web page, is one round with no request. Its tags run as they
// are read, and its receipts go back by hand.

const PIECE_CHARS = 16_384;

export type PastedReply = AsyncIterable<string> | Iterable<string>;

export async function applyReply(run: ReplyContext, input: RunInput, reply: PastedReply): Promise<RunResult> {
  const { journal, conversation } = run;
  announceRun(run);
  await recordRunStart(run, input);
  await runAnswered(run);
  if (run.signal.aborted) return endRun(run, CANCELLED);

  startEpochIfChanged(run);
  const receipts = receiptsFor(conversation);
  const request = hashOfRequest(conversation, nextRequest(conversation, receipts));
  journal.record({
    type: "round.started",
    facts: { round: conversation.rounds.length + 1, estimate: 0, request },
    content: { receipts },
  });
  await journal.commit();
  const reader = new PastedReader(run, conversation.round as RoundState);
  await drainUntilCancelled(run, reader.lane, () => void reader.read(reply)).finally(() => reader.end("cut"));
  return endReply(run);
}

/** Goes on with a reply whose calls were left waiting, for an approval or by a crash. */
export async function resumeReply(run: ReplyContext, last: RunState, resumption: Resumption): Promise<RunResult> {
  announceRun(run, last);
  await repairFiles(run, true);
  await recordResume(run, last, resumption);
  return endReply(run);
}

async function endReply(run: ReplyContext): Promise<RunResult> {
  const parked = parkedCall(run.conversation);
  if (parked) return parkRun(run, parked);
  await undoShortBody(run);
  await runAnswered(run);
  const ending = endingOfReply(run.conversation.run as RunState);
  return endRun(run, run.signal.aborted && ending.status !== "done" ? CANCELLED : ending);
}

class PastedReader {
  readonly lane: Lane;
  private readonly reader: ResponseReader;
  private hasEnded = false;

  constructor(
    private readonly run: ReplyContext,
    private readonly round: RoundState,
  ) {
    // The rest costs nothing to read after a failure, and each of its calls then gets an outcome. Only a cancel stops it.
    this.lane = new Lane(run, round, () => run.signal.aborted && queueMicrotask(() => this.end("cut")));
    this.reader = new ResponseReader(run, round, this.lane);
  }

  async read(reply: PastedReply): Promise<void> {
    const bounds = new ResponseBounds(this.run.limits);
    try {
      for await (const text of reply) {
        for (let start = 0; start < text.length && !this.hasEnded; start += PIECE_CHARS) {
          this.reader.take({ type: "text", text: text.slice(start, start + PIECE_CHARS) });
          bounds.countCalls(this.round.calls.length);
          if (bounds.error) this.end("failed", bounds.error);
          while (this.lane.isDeep && !this.hasEnded) await this.lane.nextChange();
        }
        if (this.hasEnded) return;
      }
      this.end("end");
    } catch (error) {
      this.end("failed", { code: "rejected", message: messageOf(error) });
    }
  }

  end(stop: RoundStop, error?: RunError): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.reader.end({ stop, error }, NO_USAGE);
  }
}
