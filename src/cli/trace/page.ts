import { createHash } from "node:crypto";
import { grouped, head, oneLine, plural } from "../../core/text.ts";
import type { OpenTrace } from "../../trace/index.ts";
import type { CallDetail, FileDiff, Trace, TraceCall } from "../../trace/model.ts";
import { type Bar, layoutOf, type Row, type RunSection } from "./layout.ts";
import { html, Markup } from "./markup.ts";
import { STYLESHEET } from "./stylesheet.ts";
import * as words from "./words.ts";

const { joined, costText, durationText, toneOf, NO_TEXT } = words;

/** How every page starts, by which an older one is known to be safe to replace. */
export const PAGE_START = '<!doctype html><html lang="en" data-generator="legato">';
const LONGEST_TEXT_CHARS = 10_000;
/** Of one call's diff, and of all the arguments, results and diffs on a page. */
const ROOM_CHARS = { diff: 50_000, page: 10_000_000 };

const LEGEND = {
  streaming: "Model streaming",
  writing: "Call being written",
  waiting: "Awaiting approval",
  running: "Call running",
  cut: "Cut",
};

/** The timeline as one page, which has no script and loads nothing. */
export async function pageOf({ trace, detailOf }: OpenTrace, limit: number): Promise<string> {
  const { sections, omitted } = layoutOf(trace, limit);
  const details = new Map<TraceCall, Markup>();
  let room = ROOM_CHARS.page;
  for (const row of sections.flatMap(({ rows }) => rows)) {
    if (!("call" in row) || room <= 0) continue;
    const detail = detailMarkup(row.call, await detailOf(row.call));
    details.set(row.call, detail);
    room -= detail.source.length;
  }
  const styleHash = createHash("sha256").update(STYLESHEET).digest("base64");
  const policy = `default-src 'none'; style-src 'sha256-${styleHash}'; base-uri 'none'; form-action 'none'`;
  const left = joined(
    omitted.runs > 0 && plural(omitted.runs, "run"),
    omitted.calls > 0 && plural(omitted.calls, "call"),
  );
  const page = html`<head>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${policy}">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <title>${trace.session} · Legato</title>
      <style>${new Markup(STYLESHEET)}</style>
    </head>
    <body><main>
      ${heading(trace)}
      ${left && html`<p class="banner warn">Not shown: ${left}. Use --limit or --run for them.</p>`}
      ${sections.map((section) => (section.run ? runMarkup(section, details) : outsideMarkup(section.rows, details)))}
      <footer>Read from the session's journal, up to record ${grouped(trace.seq)}.${trace.runs.length > 0 && " ~ marks an estimate. A call's cost is its share of what rounds cost."}</footer>
    </main></body>`;
  return `${PAGE_START}${page.source}</html>\n`;
}

function heading({ session, workspace, createdAt, totals, runs, erased, problems }: Trace): Markup {
  const { inputTokens, cachedTokens, outputTokens, estimated } = totals.usage;
  const figure = (label: string, value: string, note: string) =>
    html`<div><dt>${label}</dt><dd>${value}</dd><dd class="note">${note}</dd></div>`;
  const unpriced = totals.unpricedRequests > 0 && `${plural(totals.unpricedRequests, "request")} had no price`;
  const header = html`<header>
      <p class="brand">Legato</p>
      <h1>Session <code>${session}</code></h1>
      <p class="note">${joined(workspace, words.timeText(createdAt))}</p>
    </header>
    ${erased && html`<p class="banner warn">${words.ERASED}</p>`}
    ${problems.length > 0 && html`<p class="banner bad">${words.damageText(problems)}</p>`}`;
  if (runs.length === 0)
    return html`${header}<dl class="figures">${figure("Calls", grouped(totals.calls), "with no run")}</dl>`;
  return html`${header}
    <dl class="figures">
      ${figure("Rounds", grouped(totals.rounds), `in ${plural(runs.length, "run")}`)}
      ${figure("Calls", grouped(totals.calls), `${grouped(totals.overlapped)} ran mid-stream`)}
      ${figure("Tokens", `${estimated ? "~" : ""}${grouped(inputTokens + outputTokens)}`, `${grouped(cachedTokens)} cached, ${grouped(outputTokens)} out`)}
      ${figure("Cost", costText(totals.cost, estimated), unpriced || "at the prices of the time")}
    </dl>
    <ul class="legend">${Object.entries(LEGEND).map(([kind, label]) => html`<li class="${kind}">${label}</li>`)}</ul>`;
}

function runMarkup({ run, rows, durationMs }: RunSection, details: Map<TraceCall, Markup>): Markup {
  const { cause, totals, saved, error } = run;
  const about = joined(run.dryRun && "dry run", run.user, words.timeText(run.startedAt), durationText(durationMs));
  const fact = (label: string, ...texts: string[]) =>
    html`<dt>${label}</dt><dd>${texts.map((text) => html`<p>${text}</p>`)}</dd>`;
  const link = cause?.call && html` <a href="#${cause.call}">Go to ${cause.call}</a>`;
  return html`<section>
    <div class="title"><h2>Run ${run.run}</h2><span class="pill ${toneOf(run.status)}">${run.status}</span><span class="note">${about}</span></div>
    <blockquote>${shortened(run.prompt)}</blockquote>
    ${cause && html`<p class="banner bad"><strong>First cause: ${cause.whose}.</strong> ${cause.message}${link}</p>`}
    <div class="timeline">${rows.map((row) => rowMarkup(row, details, cause?.call))}</div>
    <dl class="facts">
      ${run.answer && fact("Answer", shortened(run.answer))}
      ${error && error.message !== cause?.message && fact("Error", shortened(error.message))}
      ${run.status === "unfinished" && fact("Unfinished", words.UNFINISHED)}
      ${fact("Spent", joined(words.usageText(totals.usage), words.totalCostText(totals)))}
      ${saved && totals.calls > 0 && fact("Saved (estimate)", ...words.savingTexts(saved))}
    </dl>
  </section>`;
}

function outsideMarkup(rows: Row[], details: Map<TraceCall, Markup>): Markup {
  return html`<section>
    <div class="title"><h2>Outside calls</h2></div>
    <div class="timeline">${rows.map((row) => rowMarkup(row, details))}</div>
  </section>`;
}

function rowMarkup(row: Row, details: Map<TraceCall, Markup>, causeCall?: string): Markup {
  switch (row.kind) {
    case "axis": {
      const ticks = [0, 0.5, 1].map(
        (at) => html`<span>${durationText(row.fromMs + at * (row.toMs - row.fromMs))}</span>`,
      );
      return html`<div class="row axis"><span></span><div>${ticks}</div><span class="figure">Time</span><span class="figure">Cost</span></div>`;
    }
    case "round": {
      const { round, model, usage, cost } = row.round;
      const ending = words.roundEnding(row.round);
      return html`<div class="row round">
        <div><p class="label"><strong>Round ${round}</strong> ${model}</p><p class="note">${usage && words.usageText(usage)}</p>${ending && html`<p class="ending">${oneLine(ending, 500)}</p>`}</div>
        ${track(row.bars, row.cut)}
        <span class="figure">${durationText(row.durationMs)}</span><span class="figure">${costText(cost, usage?.estimated)}</span>
      </div>`;
    }
    case "call":
    case "outside-call": {
      const { call, tool, target, paths, outcome, summary, durationMs, cost } = row.call;
      const notes = joined(row.kind === "outside-call" && words.originText(row.call), words.callNotes(row.call));
      const absent = html`<p class="note">The page is full. See legato show --call ${call}.</p>`;
      return html`<details id="${call}" class="${words.callTone(row.call)}"${call === causeCall && html` open`}>
        <summary class="row">
          <div class="call"><p class="label"><span class="id">${call}</span> ${oneLine(tool, 100)} <code>${target ?? paths.join(" ")}</code></p><p class="note">${notes}</p>${outcome !== "ok" && html`<p class="ending">${summary}</p>`}</div>
          ${row.kind === "call" ? track(row.bars, row.cut, row.stream) : html`<span class="figure">${words.timeText(row.call.receivedAt)}</span>`}
          <span class="figure">${durationText(durationMs)}</span><span class="figure">${costText(cost, true)}</span>
        </summary>
        <div class="detail">${details.get(row.call) ?? absent}</div>
      </details>`;
    }
    case "event":
      return html`<p class="event ${row.event.kind}">${oneLine(words.eventText(row.event), 2000)}</p>`;
    case "gap":
      return html`<p class="gap">${row.text}</p>`;
    default:
      return row satisfies never;
  }
}

/** SVG, whose positions are attributes: the page's policy allows no inline style. */
function track(bars: Bar[], cut?: number, stream?: Bar): Markup {
  const percent = (position: number) => `${(position * 99.4).toFixed(2)}%`;
  const extent = ({ from, to }: Bar) => html`x="${percent(from)}" width="${percent(Math.max(to - from, 0.006))}"`;
  return html`<svg aria-hidden="true">
    ${stream && html`<rect class="band" ${extent(stream)} height="100%"/>`}
    ${bars.map((bar) => html`<rect class="${bar.kind}" ${extent(bar)} y="14" height="14" rx="2"/>`)}
    ${cut !== undefined && html`<line x1="${percent(cut)}" x2="${percent(cut)}" y2="100%"/>`}
  </svg>`;
}

function detailMarkup(call: TraceCall, detail: CallDetail): Markup {
  const { args, output, diff } = detail;
  const about = joined(
    call.version && `version ${call.version}`,
    call.risk && `risk ${call.risk}`,
    words.timeText(call.openedAt),
    detail.key !== undefined && `key ${detail.key}`,
  );
  const reasons = call.verdicts.flatMap(({ question }) => question?.reason ?? []);
  const given =
    args && words.argumentTexts(args).map(([name, text]) => `${name}:${text.includes("\n") ? "\n" : " "}${text}`);
  const room = ROOM_CHARS.diff / Math.max(1, diff.length);
  return html`<p class="note">${joined(about, ...reasons)}</p>
    ${diff.map((file) => diffMarkup(file, room))}
    ${words.diffRemarks(call, detail).map((remark) => html`<p class="note">${remark}</p>`)}
    ${output !== undefined && output !== "" && html`<h3>Result</h3><pre>${shortened(output)}</pre>`}
    <details${diff.length === 0 && html` open`}><summary>Arguments</summary><pre>${shortened(given ? given.join("\n") : null)}</pre></details>`;
}

function diffMarkup(file: FileDiff, room: number): Markup {
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = file.lines.length > 0 ? shortened(file.lines.join("\n"), room).split("\n") : [];
  return html`<div class="diff"><h3>${file.title}</h3>
    ${lines.length > 0 && html`<pre>${lines.map((line) => html`<span class="${kinds[line.charAt(0)]}">${line}</span>`)}</pre>`}
    ${file.withheld && html`<p class="note">${words.withheldText(file)}</p>`}
  </div>`;
}

function shortened(text: string | null, most = LONGEST_TEXT_CHARS): string {
  if (text === null) return NO_TEXT;
  const start = head(text, Math.floor(most));
  return start === text ? text : `${start}\n… ${plural(text.length - start.length, "more character")}`;
}
