import type { Flow, ResponsePart, RunScope, RunStatus } from "../core/journal/conversation-records.ts";
import { foldRecords } from "../core/journal/journal.ts";
import type { JournalRecord } from "../core/journal/records.ts";
import type { ModelCall, RoundState } from "../core/journal/rounds.ts";
import type { ModelEvent, StopReason } from "../core/model.ts";
import { MODES, type Mode } from "../policy/modes.ts";
import type { Recording } from "../replay/recording.ts";
import { Relocation } from "./relocation.ts";

/** The endings that the model's own responses lead to. After any other, it would have been asked again. */
const OWN_ENDINGS = ["done", "stuck", "needs-approval"];
const OUTSIDE_CUTS = ["cancel", "new-input", "rollback", "review"];

export interface RecordedResponse {
  events: ModelEvent[];
  stop: StopReason;
  /** Present if Legato cut it inside a call, at the sight of its target: how many calls came before that one. */
  rejectedAfter?: number;
}

interface RecordedRun {
  /** Absent if it resumes the run before, which had ended short of an approval or stuck. */
  prompt?: string;
  /** The attachments that were files of the workspace. */
  attached: string[];
  mode: Mode;
  scope?: RunScope;
  responses: RecordedResponse[];
  /** How it ends when played to the same runtime. */
  status: RunStatus;
}

/** The model's side of a session. */
export interface Script {
  flow: Flow;
  startsInReasoning: boolean;
  runs: RecordedRun[];
}

export function scriptOf({ info, records: stored }: Recording): Script {
  const relocation = new Relocation(info.workspace?.root);
  const records = stored as JournalRecord[];
  const { rounds } = foldRecords(stored).conversation;
  const flows = records.flatMap((record) => (record.type === "epoch.started" ? record.facts.flow : []));
  const stretches: JournalRecord[][] = [];
  for (const record of records) {
    const followsAnEnding = record.type === "run.resumed" && OWN_ENDINGS.includes(statusOf(stretches.at(-1)) ?? "");
    // Words that steered a run are played as the prompt of another.
    if (record.type === "run.started" || record.type === "run.steered" || followsAnEnding) stretches.push([]);
    stretches.at(-1)?.push(record);
  }
  const runs = stretches.map((stretch) => runOf(stretch, modeAt(records, stretch), rounds, relocation));
  // Every flow but `classic` takes calls in either form.
  const flow = flows.find((used) => used !== "classic") ?? flows[0] ?? "inline";
  return { flow, startsInReasoning: rounds.some(beganInReasoning), runs };
}

function runOf(records: JournalRecord[], mode: Mode, rounds: RoundState[], relocation: Relocation): RecordedRun {
  const own = records.flatMap((record) => (record.type === "round.started" && rounds[record.facts.round - 1]) || []);
  const responses = own.flatMap((round) => responseOf(round, relocation));
  const started = records.find((record) => record.type === "run.started");
  const steered = records.find((record) => record.type === "run.steered");
  const attached = started?.facts.saw.map(({ path }) => path) ?? [];
  const run = {
    prompt: started?.content.prompt ?? steered?.content.text,
    attached,
    mode,
    scope: started?.content.scope,
  };
  const status = statusOf(records);
  if (status && (OWN_ENDINGS.includes(status) || responses.at(-1)?.stop === "refusal"))
    return { ...run, responses, status };
  const wasRefused = own.some(({ calls }) => calls.some(({ settlement }) => settlement?.unattended));
  // These words end a run whatever came before them, even a near miss.
  const text = "The recording ends here. Any call that did not run was an example.";
  const closing: RecordedResponse = { events: [{ type: "text", text }], stop: "end" };
  return { ...run, responses: [...responses, closing], status: wasRefused ? "needs-approval" : "done" };
}

function statusOf(records: JournalRecord[] = []): RunStatus | undefined {
  const last = records.findLast(({ type }) => type === "run.ended" || type === "run.resumed");
  return last?.type === "run.ended" ? last.facts.status : undefined;
}

/** The mode that policy was judging in by the end of a stretch. */
function modeAt(records: JournalRecord[], stretch: JournalRecord[]): Mode {
  const last = records
    .slice(0, records.indexOf(stretch.at(-1) as JournalRecord) + 1)
    .findLast((record) => record.type === "run.started" || record.type === "run.resumed");
  return MODES.find((mode) => mode === last?.facts.setup.mode) ?? "ask";
}

function beganInReasoning({ said, calls, cuts }: RoundState): boolean {
  const text = said.map((piece) => (piece.type === "text" ? piece.text : "")).join("");
  const closes = text.indexOf("</think>");
  const wasExpected = calls.length > 0 && !cuts.some(({ cause }) => cause === "orphan-think");
  return closes >= 0 && !text.slice(0, closes).includes("<think>") && wasExpected;
}

function responseOf(round: RoundState, relocation: Relocation): RecordedResponse[] {
  const { end, cuts } = round;
  // What the user stopped from running must not run now.
  const stoppedAt = Math.min(...cuts.filter(({ cause }) => OUTSIDE_CUTS.includes(cause)).map(({ from }) => from));
  const calls = round.calls.filter(({ number, settlement }) => number < stoppedAt && settlement);
  const isWhole = calls.length === round.calls.length;
  const said = isWhole ? round.said : round.said.slice(0, calls.at(-1)?.saidLength ?? 0);
  const ownStop = (["end", "length", "refusal", "paused"] as const).find((stop) => stop === end?.stop && isWhole);

  const events: ModelEvent[] = [];
  const unsaid = calls.filter(({ form, arrival }) => form === "native" && arrival !== "whole");
  for (let index = 0; index <= said.length; index++) {
    events.push(...unsaid.filter(({ saidLength }) => saidLength === index).flatMap(brokenCall));
    const piece = said[index];
    const last = events.at(-1);
    // In one piece, every tag arrives before any can cut the response, and so keeps the number that `redo` knows it by.
    if (piece?.type === "text" && last?.type === "text") last.text += piece.text;
    else if (piece) events.push(...eventsOf(piece));
  }
  if (events.length === 0 && !ownStop) return [];

  const last = calls.at(-1);
  // A closing tag counts only once its line has ended, and that end was dropped with what followed.
  const ending = events.at(-1);
  if (!isWhole && last?.arrival === "whole" && last.form !== "native" && ending && "text" in ending)
    ending.text += "\n";
  const wasRejectedEarly = last?.arrival === "partial" && cuts.some(({ call }) => call === last.id);
  const commands = calls.flatMap(({ form, args }) =>
    form !== "native" && typeof args.command === "string" ? args.command : [],
  );
  const moved = events.map((event) => relocation.event(event, commands));
  return [{ events: moved, stop: ownStop ?? "length", rejectedAfter: wasRejectedEarly ? calls.length - 1 : undefined }];
}

function eventsOf(piece: ResponsePart): ModelEvent[] {
  switch (piece.type) {
    case "text":
    case "reasoning":
      return [{ ...piece }];
    case "call":
      return [
        { type: "call.start", id: piece.id, name: piece.name },
        { type: "call.delta", text: piece.arguments },
        { type: "call.end" },
      ];
    default:
      return [];
  }
}

/** The journal keeps only the arguments that could be read from such a call, so it is written out again, left open. */
function brokenCall({ tool, args, arrival }: ModelCall): ModelEvent[] {
  return [
    { type: "call.start", id: "", name: tool },
    { type: "call.delta", text: JSON.stringify(args).slice(0, -1) },
    ...(arrival === "malformed" ? [{ type: "call.end" } as const] : []),
  ];
}
