import { useState } from "preact/hooks";
import { count, duration } from "../format.ts";
import { linkTo } from "../routes.ts";
import { Literal } from "../ui/literal.tsx";
import type { CallSummary } from "./feed.ts";
import { Outcome, shownOutcome, toneOf } from "./outcome.tsx";
import { endOf, type Scale } from "./scale.ts";
import type { Call, Round } from "./shapes.ts";

const PAGE = 25;

/** A call that events have told of has no times until the trace is next read. */
type Row = CallSummary & Partial<Call>;

interface TimelineProps {
  session: string;
  round: Round;
  told?: Map<string, CallSummary>;
  scale: Scale;
  isLive: boolean;
}

function rowsOf({ calls }: Round, told = new Map<string, CallSummary>()): Row[] {
  const known = calls.map((call): Row => {
    const news = call.settledAt === undefined ? told.get(call.call) : undefined;
    return news && news.outcome !== "unsettled" ? { ...call, ...news } : call;
  });
  return told.size > calls.length ? [...known, ...[...told.values()].slice(calls.length)] : known;
}

export function Timeline({ session, round, told, scale, isLive }: TimelineProps) {
  const [wanted, setWanted] = useState("");
  const [chosenPage, setPage] = useState<number>();
  const all = rowsOf(round, told);
  const words = wanted.trim().toLowerCase();
  const matches = (row: Row) =>
    `${row.call} ${row.tool} ${row.target ?? ""} ${shownOutcome(row)}`.toLowerCase().includes(words);
  const rows = words ? all.filter(matches) : all;
  const lastPage = Math.max(0, Math.ceil(rows.length / PAGE) - 1);
  // Left to itself it shows where the round was cut, or else its latest calls.
  const cutAt = round.cut?.call ? rows.findIndex(({ call }) => call === round.cut?.call) : -1;
  const page = Math.min(chosenPage ?? (cutAt < 0 ? lastPage : Math.floor(cutAt / PAGE)), lastPage);
  const turn = (label: string, sign: string, to: number) => (
    <button
      type="button"
      data-repeats
      class="button plain square"
      aria-label={label}
      disabled={to === page || to < 0 || to > lastPage}
      onClick={() => setPage(to)}
    >
      {sign}
    </button>
  );

  return (
    <>
      {all.length > PAGE && (
        <div class="row wrap tight pager">
          <input
            type="search"
            class="grow"
            aria-label="Find calls"
            placeholder="Find a path, tool or outcome"
            value={wanted}
            onInput={(event) => {
              setWanted(event.currentTarget.value);
              setPage(0);
            }}
          />
          <span class="small muted">
            {rows.length === 0
              ? "No call matches"
              : `${count(page * PAGE + 1)}–${count(Math.min(rows.length, (page + 1) * PAGE))} of ${count(rows.length)}`}
          </span>
          {turn("First calls", "«", 0)}
          {turn("Earlier calls", "‹", page - 1)}
          {turn("Later calls", "›", page + 1)}
          {turn("Last calls", "»", lastPage)}
        </div>
      )}
      <div class="timeline">
        <div class="lane axis small muted" aria-hidden="true">
          <span class="legend">
            <i class="written" /> written <i class="ran" /> ran
          </span>
          <span class="track">
            {scale.ticks.map(({ at, label }) => (
              <span key={label} class="tick" style={{ left: `${at}%` }}>
                {label}
              </span>
            ))}
          </span>
        </div>
        <div class="lane">
          <span class="what strong">Model's stream</span>
          <span class="track">
            <Bar kind="model" scale={scale} from={round.startedAt} to={round.endedAt ?? scale.end} />
          </span>
        </div>
        {rows.slice(page * PAGE, (page + 1) * PAGE).map((row) => (
          <Lane key={row.call} {...{ session, row, scale, isLive }} />
        ))}
        <div class="lane marks">
          <span class="track">
            {scale.ticks.map(({ at, label }) => (
              <span key={label} class="grid" style={{ left: `${at}%` }} />
            ))}
            {scale.gaps.map(({ at, ms }, index) => (
              <span key={index} class="gap" style={{ left: `${at}%` }} title={`Paused for ${duration(ms)}`} />
            ))}
            {round.cut && (
              <span class="cut" style={{ left: `${scale.at(round.cut.at)}%` }} role="img" aria-label="The cut" />
            )}
          </span>
        </div>
      </div>
    </>
  );
}

function Lane({ session, row, scale, isLive }: { row: Row } & Pick<TimelineProps, "session" | "scale" | "isLive">) {
  const { call, tool, target, summary, openedAt, receivedAt, startedAt, settledAt } = row;
  const last = endOf(row) ?? (isLive ? scale.end : undefined);
  return (
    <a class={`lane ${toneOf(row)}`} href={linkTo(["sessions", session, call])} title={summary ?? undefined} data-item>
      <span class={row.undone ? "what clip undone" : "what clip"}>
        <span class="id">{call}</span> <span class="tool">{tool}</span>{" "}
        <Literal text={target ?? row.paths?.[0] ?? ""} />
      </span>
      <span class="track">
        <Bar kind="held" scale={scale} from={receivedAt} to={startedAt ?? last} />
        <Bar kind="written" scale={scale} from={openedAt} to={receivedAt} />
        <Bar kind="ran" scale={scale} from={startedAt ?? (toneOf(row) === "bad" ? settledAt : undefined)} to={last} />
      </span>
      <Outcome call={row} />
    </a>
  );
}

function Bar({ kind, scale, from, to }: { kind: string; scale: Scale; from?: number; to?: number }) {
  if (from === undefined || to === undefined) return null;
  const left = scale.at(from);
  return <span class={`bar ${kind}`} style={{ left: `${left}%`, width: `${scale.at(to) - left}%` }} />;
}
