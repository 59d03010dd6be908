import { Fragment } from "preact";
import { useEffect, useState } from "preact/hooks";
import { compact, costText, count, dollars, duration, plural } from "../format.ts";
import { linkTo } from "../routes.ts";
import { Icon } from "../ui/icon.tsx";
import { Literal } from "../ui/literal.tsx";
import { Stat, When } from "../ui/page.tsx";
import { Badge, Note } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";
import { EventNote } from "./event-note.tsx";
import type { Feed } from "./feed.ts";
import { Latest } from "./latest.tsx";
import { Outcome } from "./outcome.tsx";
import { RoundView } from "./round.tsx";
import type { Call, Run } from "./shapes.ts";

const ROUNDS_AT_ONCE = 8;
const TICK_MS = 200;

interface RunProps {
  session: string;
  run: Run;
  /** All the session's. */
  calls: Call[];
  feed: Feed;
  /** For a run that is going: when its last sign of life reached this browser. */
  liveSince?: number;
  /** The page's heading. */
  title: string;
  /** The page's heading then speaks for it. */
  isOnly: boolean;
}

export function RunView({ session, run, calls, feed, liveSince, title, isOnly }: RunProps) {
  const { prompt, cause, error } = run;
  useTicking(liveSince !== undefined);
  // Counted from the last record, since the browser's clock need not agree with the server's.
  const now = liveSince === undefined ? undefined : run.lastAt + Date.now() - liveSince;
  const told = feed.runs.get(run.run) ?? [];
  const isInHeading = isOnly && prompt?.trim() === title;
  const own = new Set(run.rounds.flatMap((round) => round.calls));
  const takenUp = calls.filter(
    (call) =>
      call.origin === "model" &&
      !own.has(call) &&
      call.verdicts.some(({ question }) => question) &&
      hasEndedIn(call, run),
  );
  const waitsNoMore = run.status === "needs-approval" && [...own].every(({ settledAt }) => settledAt !== undefined);
  const after = (round: number) =>
    run.events.map((event) => event.afterRound === round && <EventNote key={event.seq} event={event} />);
  return (
    <section class="stack run" aria-label={`Run ${run.run}`}>
      {!isInHeading && (
        <header class="prompt">
          <div class="row small muted">
            <h2>Run {run.run}</h2>
            <span class="grow">
              {run.user} · <When at={run.startedAt} />
            </span>
            {!isOnly && run.status !== "unfinished" && !waitsNoMore && <Status status={run.status} />}
          </div>
          <bdi class="prose">{prompt ?? "The prompt has been erased."}</bdi>
        </header>
      )}
      {run.dryRun && <Note>This is a dry run: its changes are staged until they are reviewed.</Note>}
      <Figures run={run} now={now} />
      {takenUp.map((call) => (
        <p key={call.call} class="event-note">
          <Icon name="clock" />
          <span>
            <a href={linkTo(["sessions", session, call.call])}>{call.call}</a> {call.tool}{" "}
            <Literal text={call.target ?? ""} /> had waited since an earlier run
          </span>
          <Outcome call={call} />
        </p>
      ))}
      {after(0)}
      <Latest items={run.rounds} atOnce={ROUNDS_AT_ONCE} noun="round">
        {(round) => {
          const isLast = round === run.rounds.at(-1);
          // A trace numbers rounds through the session, and events number them within the run.
          const index = run.rounds.indexOf(round);
          return (
            <Fragment key={round.round}>
              <RoundView
                {...{ session, run, round }}
                told={told[index]}
                live={feed.live?.run === run.run && feed.live.round === index + 1 ? feed.live : undefined}
                now={isLast ? now : undefined}
              />
              {after(round.round)}
            </Fragment>
          );
        }}
      </Latest>
      {cause && run.status !== "needs-approval" && (
        <Note tone={run.status === "done" || run.status === "cancelled" ? "warn" : "bad"}>
          <strong>First cause</strong> <Badge>{cause.whose}</Badge> <bdi>{cause.message}</bdi>{" "}
          {cause.call && <a href={linkTo(["sessions", session, cause.call])}>Open {cause.call}</a>}
          {error && error.message !== cause.message && <p>{error.message}</p>}
        </Note>
      )}
    </section>
  );
}

function hasEndedIn({ settledAt = 0 }: Call, { startedAt, lastAt }: Run): boolean {
  return settledAt >= startedAt && settledAt <= lastAt;
}

function Figures({ run: { totals, saved, startedAt, lastAt, pauses }, now = lastAt }: { run: Run; now?: number }) {
  const { usage, cost, unpricedRequests, calls, overlapped, rounds } = totals;
  const pausedMs = pauses.reduce((sum, { from, to }) => sum + to - from, 0);
  const isUnspent = usage.inputTokens + usage.outputTokens === 0;
  const saving = saved?.batched;
  const money = !saving?.cost ? "" : `${dollars(Math.abs(saving.cost))}${saving.cost < 0 ? " dearer" : ""} `;
  return (
    <dl class="card stats compact">
      <Stat label="Cost" value={isUnspent ? "–" : costText(cost, unpricedRequests)}>
        <span>
          {usage.estimated && "about "}
          {compact(usage.inputTokens)} tokens in, {compact(usage.outputTokens)} out
        </span>
      </Stat>
      <Stat label="Calls" value={count(calls)}>
        <span>{count(overlapped)} ran while the model wrote</span>
      </Stat>
      <Stat label="Time" value={duration(now - startedAt - pausedMs)}>
        <span>
          {plural(rounds, "round")}
          {pausedMs > 0 && `, and ${duration(pausedMs)} paused`}
        </span>
      </Stat>
      <Stat label="Saved (an estimate)" value={saving ? plural(saving.requests, "request") : "–"}>
        {saving && <span>{money}against batched calls</span>}
      </Stat>
    </dl>
  );
}

function useTicking(isOn: boolean): void {
  const [, setTicks] = useState(0);
  useEffect(() => {
    if (!isOn) return undefined;
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), TICK_MS);
    return () => clearInterval(timer);
  }, [isOn]);
}
