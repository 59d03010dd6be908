import { grouped, oneLine, plural } from "../../core/text.ts";
import type { OpenTrace } from "../../trace/index.ts";
import type { Trace, TraceCall } from "../../trace/model.ts";
import type { Style } from "../host.ts";
import { clipped, clippedAtStart, padded, widthOf } from "../width.ts";
import { type Bar, layoutOf, type Row, type RunSection } from "./layout.ts";
import { flat, type ReportWriter, STYLES } from "./report-writer.ts";
import * as words from "./words.ts";

const { joined, costText, durationText } = words;

const SHORT_DIFF_LINES = 3;
/** In fewer columns, a bar goes under its label. */
const NARROWEST_TABLE = 76;
const [DURATION_WIDTH, COST_WIDTH] = [9, 12];

const GLYPHS: Record<Bar["kind"], string> = { streaming: "━", writing: "·", waiting: "░", running: "█" };
const MARKS: Record<words.Tone, string> = { good: "✓", bad: "✗", warn: "?", quiet: "-" };
const LEGEND = "━ streaming  · being written  ░ awaiting approval  █ running  ╳ cut  ~ estimate";

interface TimelineOptions {
  limit: number;
  /** Whole diffs, rather than their first lines. */
  diff?: boolean;
}

export async function printTimeline(writer: ReportWriter, { trace, detailOf }: OpenTrace, options: TimelineOptions) {
  const { sections, omitted } = layoutOf(trace, options.limit);
  printHeading(writer, trace);
  for (const section of sections) {
    writer.out.line();
    if (section.run) printRunStart(writer, section);
    else writer.wrap("", "Outside calls", "bold");
    for (const row of section.rows) {
      printRow(writer, row);
      if (!("call" in row) || row.call.changes.length === 0) continue;
      const detail = await detailOf(row.call);
      if (options.diff) writer.diff(6, detail.diff);
      else writer.shortDiff(6, detail.diff, SHORT_DIFF_LINES, row.call.target);
      for (const remark of words.diffRemarks(row.call, detail)) writer.wrap("      ", remark, "dim");
    }
    if (section.run) printRunEnd(writer, section);
  }
  if (sections.length === 0) return writer.out.line("\nIt has no runs or calls.");
  if (trace.runs.length > 0 || omitted.calls > 0) writer.out.line();
  if (trace.runs.length > 0)
    writer.wrap("", LEGEND.replace(/(\S) (?=\S)/g, "$1\u00a0").replace(/ {2}/g, "\u00a0 "), "dim");
  if (omitted.calls + omitted.runs === 0) return;
  const left = [omitted.runs > 0 && plural(omitted.runs, "run"), plural(omitted.calls, "call")].filter(Boolean);
  writer.wrap("", `Not shown: ${left.join(" and ")}. Use --limit, --run, --call or --json.`, "yellow");
}

function printHeading(writer: ReportWriter, { session, workspace, createdAt, totals, runs, erased }: Trace): void {
  writer.wrap("", `Session ${session}`, "bold");
  const counts = [
    ...(runs.length > 0 ? [plural(runs.length, "run"), plural(totals.rounds, "round")] : []),
    plural(totals.calls, "call"),
  ];
  if (workspace) writer.wrap("", workspace, "dim");
  writer.wrap("", joined(words.timeText(createdAt), counts.join(", "), words.totalCostText(totals)), "dim");
  if (erased) writer.wrap("", words.ERASED, "yellow");
}

function printRunStart(writer: ReportWriter, { run, durationMs }: RunSection): void {
  const title = joined(`Run ${run.run}`, run.status, run.dryRun && "dry run", run.user, durationText(durationMs));
  writer.wrap("", title, ["bold", STYLES[words.toneOf(run.status)]]);
  writer.wrap("> ", excerpt(writer, run.prompt ?? words.NO_TEXT));
  if (run.cause) writer.cause(run.cause);
}

function printRunEnd(writer: ReportWriter, { run }: RunSection): void {
  const { totals, answer, error, cause, saved } = run;
  if (answer) writer.wrap("< ", excerpt(writer, answer));
  if (error && error.message !== cause?.message) writer.wrap("! ", oneLine(error.message, 500), "red");
  if (run.status === "unfinished") writer.wrap("! ", words.UNFINISHED, "yellow");
  if (totals.rounds === 0) return;
  writer.field("Spent", joined(words.usageText(totals.usage), words.totalCostText(totals)));
  if (totals.calls > 0)
    writer.field("Overlap", `${grouped(totals.overlapped)} of ${plural(totals.calls, "call")} ran mid-stream`);
  if (saved && totals.calls > 0) writer.field("Saved", ["an estimate", ...words.savingTexts(saved)].join("\n"));
}

/** About three lines of it. */
function excerpt({ width }: ReportWriter, text: string): string {
  return clipped(oneLine(text, 4 * width), 3 * (width - 4));
}

function printRow(writer: ReportWriter, row: Row): void {
  const { labelWidth, barWidth } = columnsOf(writer);
  switch (row.kind) {
    case "axis": {
      const [from, to] = [durationText(row.fromMs), durationText(row.toMs)];
      const rule = "─".repeat(Math.max(0, barWidth - from.length - to.length - 4));
      writer.out.line(`${" ".repeat(labelWidth)}├${from} ${rule} ${to}┤`, "dim");
      return;
    }
    case "round": {
      const { round, model, usage, cost } = row.round;
      const figures = [durationText(row.durationMs), costText(cost, usage?.estimated)];
      const label = clipped(flat(`Round ${round} ${model ?? ""}`), writer.width);
      printBar(writer, label, drawn(row.bars, barWidth, row.cut), figures, "cyan");
      const ending = words.roundEnding(row.round);
      if (ending) writer.wrap("      ", oneLine(ending, 500), "yellow");
      return;
    }
    case "call":
    case "outside-call": {
      const { call } = row;
      const figures = [durationText(call.durationMs), costText(call.cost, true)];
      const style = STYLES[words.callTone(call)];
      const when = () => padded(clipped(words.timeText(call.receivedAt), barWidth), barWidth);
      const bar = row.kind === "call" ? drawn(row.bars, barWidth) : when();
      printBar(writer, callLabel(call, writer.width).trimEnd(), bar, figures, style);
      const notes = joined(row.kind === "outside-call" && words.originText(call), words.callNotes(call));
      if (notes) writer.wrap("      ", oneLine(notes, 500), "dim");
      if (call.summary && call.outcome !== "ok") writer.wrap("      ", call.summary, style);
      else if (call.summary && call.risk !== "write" && !call.exitCode) writer.clip(6, call.summary, "dim");
      return;
    }
    case "event":
      writer.wrap("» ", oneLine(words.eventText(row.event), 500), "magenta");
      return;
    case "gap":
      writer.wrap("  ⋮ ", row.text, "dim");
      return;
    default:
      row satisfies never;
  }
}

function callLabel(shown: TraceCall, width: number): string {
  const { call, tool, target, paths, risk } = shown;
  const start = clipped(flat(`  ${MARKS[words.callTone(shown)]} ${call} ${tool}`), width);
  const room = width - widthOf(start) - 1;
  const shorten = risk === "write" || paths.includes(target ?? "") ? clippedAtStart : clipped;
  return room < 2 ? start : `${start} ${shorten(flat(target ?? paths.join(" ")), room)}`;
}

function columnsOf({ width }: ReportWriter) {
  const isNarrow = width < NARROWEST_TABLE;
  const figureWidths = width < 50 ? [] : [DURATION_WIDTH, COST_WIDTH];
  const room = width - figureWidths.reduce((a, b) => a + b, 0);
  const labelWidth = isNarrow ? 6 : Math.max(36, Math.floor(room * 0.45));
  return { isNarrow, labelWidth, barWidth: room - labelWidth, figureWidths };
}

function printBar(writer: ReportWriter, label: string, bar: string, figures: string[], style: Style): void {
  const { isNarrow, labelWidth, figureWidths } = columnsOf(writer);
  const standsAlone = isNarrow || widthOf(label) >= labelWidth;
  if (standsAlone) writer.out.line(label, style);
  const start = padded(standsAlone ? "" : label, labelWidth);
  const end = figureWidths.map((width, index) => padded(figures[index] ?? "", width, true)).join("");
  writer.out.line((start + bar + end).trimEnd(), style);
  if (figureWidths.length === 0 && joined(...figures)) writer.wrap("      ", joined(...figures), style);
}

function drawn(bars: Bar[], width: number, cut?: number): string {
  const cells = new Array<string>(width).fill(" ");
  const cellAt = (position: number) => Math.min(width - 1, Math.floor(position * width));
  for (const { kind, from, to } of bars) cells.fill(GLYPHS[kind], cellAt(from), cellAt(to) + 1);
  if (cut !== undefined) cells.fill(" ", cellAt(cut))[cellAt(cut)] = "╳";
  return cells.join("");
}
