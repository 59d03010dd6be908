import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { costText, count } from "../format.ts";
import { Icon } from "../ui/icon.tsx";
import { Literal } from "../ui/literal.tsx";
import type { FeedRound, Live } from "./feed.ts";
import { scaleOf } from "./scale.ts";
import type { Round, Run } from "./shapes.ts";
import { Timeline } from "./timeline.tsx";

const CUTS: Record<NonNullable<Round["cut"]>["cause"], string> = {
  failure: "it did not succeed, so nothing after it ran",
  job: "it started a job, so nothing after it ran",
  surprise: "its result was not as expected, so nothing after it ran",
  blind: "the model went on without a result that it needed",
  "stray-closer": "a stray closing tag showed that a body had ended early",
  "orphan-think": "these calls were only part of the model's reasoning",
  cancel: "someone cancelled the run",
  refusal: "the provider took its response back",
  "new-input": "a new message came in",
  rollback: "someone rolled the session back",
  review: "someone reviewed the dry run",
  fork: "the session was forked here",
};

const STOPS: Partial<Record<NonNullable<Round["stop"]>, string>> = {
  length: "The response reached its length limit.",
  ahead: "The response was paused until a slow call had ended.",
  "over-budget": "The response was stopped at the budget.",
  failed: "The request failed.",
  interrupted: "The stream broke off.",
  silent: "The provider went silent.",
  crashed: "The server went away during this response.",
};

interface RoundProps {
  session: string;
  run: Run;
  round: Round;
  told?: FeedRound;
  live?: Live;
  /** The server's time, while the round is going. */
  now?: number;
}

export function RoundView({ session, run, round, told, live, now }: RoundProps) {
  const { cut, stop, error } = round;
  const isLive = now !== undefined;
  const scale = scaleOf(round, run, now);
  const culprit = cut?.cause === "failure" ? round.calls.find(({ call }) => call === cut.call) : undefined;
  const isWriting = isLive && round.endedAt === undefined;
  const prose = told?.prose.trim() || (round === run.rounds.at(-1) && !told ? run.answer : "");
  const trouble = error?.message ?? (stop && STOPS[stop]);

  return (
    <article class="card round" aria-label={`Round ${round.round}`}>
      <div class="said">
        <header class="row small muted">
          <h3>Round {round.round}</h3>
          <span class="grow clip">{round.model}</span>
          {round.usage && round.usage.inputTokens > 0 && <span>{costText(round.cost)}</span>}
        </header>
        <Stream isLive={isWriting}>
          {isWriting && live?.reasoning && <bdi class="prose muted reasoning">{live.reasoning}</bdi>}
          {prose || isWriting ? (
            <bdi class={isWriting ? "prose writing" : "prose"}>{prose}</bdi>
          ) : (
            told && <p class="muted">No words to show.</p>
          )}
        </Stream>
        {isWriting && live?.arriving && (
          <p class="small muted">
            Writing {live.arriving.tool} <Literal text={live.arriving.target} />{" "}
            {live.arriving.characters > 0 && ` · ${count(live.arriving.characters)} characters`}
          </p>
        )}
        {isLive && live?.status && <p class="small muted">{live.status}</p>}
      </div>
      <div class="done">
        <Timeline {...{ session, round, scale, isLive }} told={told?.calls} />
        {cut && (
          <p class="cut-note">
            <Icon name="cut" />
            <span>
              <strong>Cut{cut.call && ` at ${cut.call}`}:</strong> {CUTS[cut.cause]}.
              {culprit?.summary && <bdi class="clip muted">{culprit.summary}</bdi>}
            </span>
          </p>
        )}
        {trouble && (
          <p class="cut-note">
            <Icon name="alert" />
            <bdi>{trouble}</bdi>
          </p>
        )}
      </div>
    </article>
  );
}

/** Keeps the newest words in view, unless the reader has scrolled up. */
function Stream({ isLive, children }: { isLive: boolean; children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isLive && isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  });
  function onScroll({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: { currentTarget: HTMLElement }) {
    isAtEnd.current = scrollHeight - scrollTop - clientHeight < 24;
  }
  return (
    <div ref={box} class="stream" onScroll={onScroll}>
      {children}
    </div>
  );
}
