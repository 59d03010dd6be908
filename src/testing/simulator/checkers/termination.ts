import { type Fault, type History, recordOf } from "../history.ts";
import { MAX_ROUNDS } from "../scenario.ts";

/** The only errors that an operation may end with, and the fault that explains each. */
const EXPECTED_ERRORS: Record<string, Fault> = { "store-unavailable": "journal-full", "rollback-failed": "disk-full" };

/** Every operation that is left alive comes to an end: within the run's bounds, and with no error that nothing caused. */
export function* terminates({ events }: History): Generator<string> {
  let faults = new Set<Fault>();
  let requests = 0;
  let runIsOpen = false;
  let isParked = false;
  for (const event of events) {
    if (event.type === "began") faults = new Set();
    if (event.type === "fault") faults.add(event.fault);
    if (recordOf(event, "run.started")) requests = 0;
    if (event.type === "request" && !event.deposed && ++requests > MAX_ROUNDS) yield "a run went past maxRounds";
    const boundary = recordOf(event, "run.started", "run.resumed", "run.parked", "run.ended");
    if (boundary) [runIsOpen, isParked] = [boundary.type !== "run.ended", boundary.type === "run.parked"];
    if (event.type === "closed" && runIsOpen) yield "the last run never ended";
    if (event.type !== "ended") continue;

    const { ending, operation } = event;
    const who = `process ${event.process}'s ${operation.kind}`;
    if (ending.kind === "hung") yield `${who} hangs: ${ending.why}`;
    if (ending.kind === "run" && runIsOpen && !isParked) yield `${who} returned before its end was stored`;
    if (ending.kind !== "broke") continue;
    const cause = EXPECTED_ERRORS[ending.code ?? ""];
    if (!cause || !faults.has(cause)) yield `${who} broke: ${ending.message}`;
  }
}
