import { LegatoError, messageOf } from "../core/errors.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import type { SessionState } from "../core/journal/state.ts";
import type { UserPart } from "../core/model.ts";
import { oneLine } from "../core/text.ts";
import { Calls } from "./calls.ts";
import type { Difference } from "./differences.ts";
import { Director, type Mismatch } from "./director.ts";
import { History } from "./history.ts";
import { CheckingJournal } from "./journal.ts";
import type { Recording } from "./recording.ts";
import { Stint } from "./stint.ts";
import { stintsOf, Tape, type Taped } from "./tape.ts";

export interface Divergence {
  /** The number of the first record that the core did not make again. */
  seq: number;
  /** That record, and what the core made instead, such as `call.settled c3`. `null` if it made nothing more. */
  recorded: string;
  replayed: string | null;
  differences: Difference[];
  /** For a request that differs: what the replay would have sent that is new. */
  sent?: string;
  /** Why the core stopped, if it threw. */
  error?: string;
}

export interface ReplayResult {
  session: string;
  status: "same" | "diverged";
  records: number;
  /** The records that were made again, with the rounds and settled calls among them. */
  replayed: { records: number; rounds: number; calls: number };
  /** Records that could only be taken as they are, because a crash lost the words or files that caused them. */
  given: number;
  divergence?: Divergence;
}

/** Drives the real core through a session again, with no model and no effects, up to the first record that differs. */
export async function replay(recording: Recording): Promise<ReplayResult> {
  const { info } = recording;
  const records = recording.records as Taped[];
  if (records.some((record) => record.type === "run.started" && !record.facts.setup)) {
    throw new LegatoError(
      "usage",
      `Session ${info.session} does not say how its runs were set up, so it cannot be replayed.`,
    );
  }
  const history = new History(recording);
  const subjects = new Map<number, string>();
  let journal = new CheckingJournal([], subjects);
  let [given, toolChanges] = [0, records[0]?.facts.opens?.tools];
  let divergence: Divergence | undefined;

  for (const stint of stintsOf(records)) {
    const [first] = stint;
    // The core went on past the point where its process had died.
    if (journal.hasStrayed) journal = new CheckingJournal(records.slice(0, (first?.seq ?? 1) - 1), subjects);
    if (first?.facts.opens || first?.type.startsWith("run.")) toolChanges = first.facts.opens?.tools;
    // A repair follows from what was found on the disk, and comes before all else.
    while (stint[0]?.type === "notice" && stint[0].facts.kind === "repair") {
      journal.take(stint.shift() as Taped);
      given++;
    }
    if (stint.length === 0) continue;
    await history.loadOutputs(stint);
    const director = new Director(new Tape(stint), journal);
    let error: string | undefined;
    const perform = async () => new Stint(new Calls(director, history), journal, info, toolChanges).perform();
    perform().catch((thrown: unknown) => {
      error = oneLine(messageOf(thrown), 300);
    });
    await director.direct();
    given += director.given;
    if (!director.mismatch) continue;
    divergence = { ...divergenceOf(director.mismatch, journal.state), error };
    break;
  }

  const same = records.slice(0, divergence && divergence.seq - 1);
  const count = (type: string) => same.filter((record) => record.type === type).length;
  return {
    session: info.session,
    status: divergence ? "diverged" : "same",
    records: records.length,
    replayed: { records: same.length - given, rounds: count("round.started"), calls: count("call.settled") },
    given,
    divergence,
  };
}

function divergenceOf({ recorded, replayed, differences }: Mismatch, { round }: SessionState): Divergence {
  const isAnotherRequest =
    round && differences.some(({ field }) => field === "request") && replayed?.type === "round.started";
  return {
    seq: recorded.seq,
    recorded: labelOf(recorded),
    replayed: replayed ? labelOf(replayed) : null,
    differences,
    sent: isAnotherRequest ? [...round.receipts, ...round.inputs].map(textOf).join("\n") : undefined,
  };
}

function labelOf({ type, facts }: JournalRecord): string {
  const { call, round, cause, outcome, status, kind } = facts as Record<string, unknown>;
  return [type, call ?? round, cause ?? outcome ?? status ?? kind].filter((part) => part !== undefined).join(" ");
}

function textOf(part: UserPart): string {
  return part.type === "image" ? "[an image]" : part.text;
}
