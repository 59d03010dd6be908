import { grouped, oneLine, plural } from "../../core/text.ts";
import type { OpenTrace } from "../../trace/index.ts";
import type { Trace, TraceCall } from "../../trace/model.ts";
import type { Style } from "../host.ts";
import { clipped, clippedAtStart, padded, widthOf } from "../width.ts";
import { type Bar, type Layout, layoutOf, type Row } from "./layout.ts";
import { flat, type Sheet, STYLES } from "./sheet.ts";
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

export async function printTimeline(sheet: Sheet, { trace, detailOf }: OpenTrace, options: TimelineOptions) {
  const { runs, omitted } = layoutOf(trace, options.limit);
  printHeading(sheet, trace);
  for (const laidOut of runs) {
    printRunStart(sheet, laidOut);
    for (const row of laidOut.rows) {
      printRow(sheet, row);
      if (row.kind !== "call" || row.call.changes.length === 0) continue;
      const detail = await detailOf(row.call);
      if (options.diff) sheet.diff(6, detail.diff);
      else sheet.shortDiff(6, detail.diff, SHORT_DIFF_LINES, row.call.target);
      for (const remark of words.diffRemarks(row.call, detail)) sheet.wrap("      ", remark, "dim");
    }
    printRunEnd(sheet, laidOut);
  }
  sheet.out.line();
  if (trace.runs.length === 0) return sheet.wrap("", "It has no runs.");
  sheet.wrap("", LEGEND.replace(/(\S) (?=\S)/g, "$1\u00a0").replace(/ {2}/g, "\u00a0 "), "dim");
  if (omitted.calls + omitted.runs === 0) return;
  const left = [omitted.runs > 0 && plural(omitted.runs, "run"), plural(omitted.calls, "call")].filter(Boolean);
  sheet.wrap("", `Not shown: ${left.join(" and ")}. Use --limit, --run, --call or --json.`, "yellow");
}

function printHeading(sheet: Sheet, { session, workspace, createdAt, totals, runs, erased }: Trace): void {
  sheet.wrap("", `Session ${session}`, "bold");
  const counts = [plural(runs.length, "run"), plural(totals.rounds, "round"), plural(totals.calls, "call")];
  if (workspace) sheet.wrap("", workspace, "dim");
  sheet.wrap("", joined(words.timeText(createdAt), counts.join(", "), words.totalCostText(totals)), "dim");
  if (erased) sheet.wrap("", words.ERASED, "yellow");
}

function printRunStart(sheet: Sheet, { run, durationMs }: Layout["runs"][number]): void {
  sheet.out.line();
  const title = joined(`Run ${run.run}`, run.status, run.dryRun && "dry run", run.user, durationText(durationMs));
  sheet.wrap("", title, ["bold", STYLES[words.toneOf(run.status)]]);
  sheet.wrap("> ", excerpt(sheet, run.prompt ?? words.NO_TEXT));
  if (run.cause) sheet.cause(run.cause);
}

function printRunEnd(sheet: Sheet, { run }: Layout["runs"][number]): void {
  const { totals, answer, error, cause, saved } = run;
  if (answer) sheet.wrap("< ", excerpt(sheet, answer));
  if (error && error.message !== cause?.message) sheet.wrap("! ", oneLine(error.message, 500), "red");
  if (run.status === "unfinished") sheet.wrap("! ", words.UNFINISHED, "yellow");
  if (totals.rounds === 0) return;
  sheet.field("Spent", joined(words.usageText(totals.usage), words.totalCostText(totals)));
  if (totals.calls > 0)
    sheet.field("Overlap", `${grouped(totals.overlapped)} of ${plural(totals.calls, "call")} ran mid-stream`);
  if (saved && totals.calls > 0) sheet.field("Saved", ["an estimate", ...words.savingTexts(saved)].join("\n"));
}

/** About three lines of it. */
function excerpt({ width }: Sheet, text: string): string {
  return clipped(oneLine(text, 4 * width), 3 * (width - 4));
}

function printRow(sheet: Sheet, row: Row): void {
  const { labelWidth, barWidth } = columnsOf(sheet);
  switch (row.kind) {
    case "axis": {
      const [from, to] = [durationText(row.fromMs), durationText(row.toMs)];
      const rule = "─".repeat(Math.max(0, barWidth - from.length - to.length - 4));
      sheet.out.line(`${" ".repeat(labelWidth)}├${from} ${rule} ${to}┤`, "dim");
      return;
    }
    case "round": {
      const { round, model, usage, cost } = row.round;
      const figures = [durationText(row.durationMs), costText(cost, usage?.estimated)];
      const label = clipped(flat(`Round ${round} ${model ?? ""}`), sheet.width);
      printBar(sheet, label, drawn(row.bars, barWidth, row.cut), figures, "cyan");
      const ending = words.roundEnding(row.round);
      if (ending) sheet.wrap("      ", oneLine(ending, 500), "yellow");
      return;
    }
    case "call": {
      const { call } = row;
      const figures = [durationText(call.durationMs), costText(call.cost, true)];
      const style = STYLES[words.callTone(call)];
      printBar(sheet, callLabel(call, sheet.width).trimEnd(), drawn(row.bars, barWidth), figures, style);
      const notes = words.callNotes(call);
      if (notes) sheet.wrap("      ", oneLine(notes, 500), "dim");
      if (call.summary && call.outcome !== "ok") sheet.wrap("      ", call.summary, style);
      else if (call.summary && call.risk !== "write" && !call.exitCode) sheet.clip(6, call.summary, "dim");
      return;
    }
    case "event":
      sheet.wrap("» ", oneLine(words.eventText(row.event), 500), "magenta");
      return;
    case "gap":
      sheet.wrap("  ⋮ ", row.text, "dim");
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

function columnsOf({ width }: Sheet) {
  const isNarrow = width < NARROWEST_TABLE;
  const figureWidths = width < 50 ? [] : [DURATION_WIDTH, COST_WIDTH];
  const room = width - figureWidths.reduce((a, b) => a + b, 0);
  const labelWidth = isNarrow ? 6 : Math.max(36, Math.floor(room * 0.45));
  return { isNarrow, labelWidth, barWidth: room - labelWidth, figureWidths };
}

function printBar(sheet: Sheet, label: string, bar: string, figures: string[], style: Style): void {
  const { isNarrow, labelWidth, figureWidths } = columnsOf(sheet);
  const standsAlone = isNarrow || widthOf(label) >= labelWidth;
  if (standsAlone) sheet.out.line(label, style);
  const start = padded(standsAlone ? "" : label, labelWidth);
  const end = figureWidths.map((width, index) => padded(figures[index] ?? "", width, true)).join("");
  sheet.out.line((start + bar + end).trimEnd(), style);
  if (figureWidths.length === 0 && joined(...figures)) sheet.wrap("      ", joined(...figures), style);
}

function drawn(bars: Bar[], width: number, cut?: number): string {
  const cells = new Array<string>(width).fill(" ");
  const cellAt = (position: number) => Math.min(width - 1, Math.floor(position * width));
  for (const { kind, from, to } of bars) cells.fill(GLYPHS[kind], cellAt(from), cellAt(to) + 1);
  if (cut !== undefined) cells.fill(" ", cellAt(cut))[cellAt(cut)] = "╳";
  return cells.join("");
}
