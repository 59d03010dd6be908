import type { RunContext } from "../conversation/context.ts";
import { isOutput, ResponseBounds } from "../conversation/response-bounds.ts";
import { messageOf } from "../errors.ts";
import type { RoundStop, RunError } from "../journal/conversation-records.ts";
import type { RoundState } from "../journal/rounds.ts";
import type { ModelEvent, ModelRequest, TokenUsage } from "../model.ts";
import { NO_USAGE, usageOf, weighTokens } from "../tokens.ts";
import { Lane } from "./lane.ts";
import { ProgressNotes } from "./notes.ts";
import type { Stop } from "./response.ts";
import { ResponseReader } from "./response.ts";

const WAITING_NOTICE_MS = 15_000;
const NOTICEABLE_WAIT_MS = 1000;
/** Signs of life with no output are believed for this many times `idleTimeoutMs`, which by default makes two hours. */
const MOST_IDLE_SPANS = 24;

export const SUSPENDED: RunError = { code: "suspended", message: "The process stopped, and left the run to another." };

/** An empty pause adds nothing to the history. It counts as a broken connection, so that `maxReconnects` limits retries. */
const EMPTY_PAUSE: RunError = { code: "interrupted", message: "The provider paused before it had sent anything." };

/** The stream of one round: reads it within its bounds, and records how it ended. */
export class ResponseStream {
  readonly lane: Lane;
  private readonly reader: ResponseReader;
  private readonly connection = new AbortController();
  private readonly notes?: ProgressNotes;
  private sent = false;
  /** Something has come that history will keep. */
  private advanced = false;
  private stopped = false;
  private reported: Partial<TokenUsage> = {};
  private readonly bounds: ResponseBounds;
  private outputTokens = 0;
  private outputAt: number;
  /** When the provider last gave a sign of life, or may next be expected to. */
  private heardAt: number;
  private stopWatching = () => {};
  private readonly suspend = () => this.stop({ stop: "interrupted", error: SUSPENDED });

  constructor(
    private readonly run: RunContext,
    private readonly round: RoundState,
    private readonly request: ModelRequest,
  ) {
    this.lane = new Lane(run, round, (stop) => this.stop({ stop }));
    this.reader = new ResponseReader(run, round, this.lane);
    if (run.model.hidesInterimText) this.notes = new ProgressNotes(run.emit);
    this.bounds = new ResponseBounds(run.limits);
    this.heardAt = run.clock.now();
    this.outputAt = this.heardAt;
  }

  read(): void {
    if (this.run.suspend?.aborted) this.suspend();
    if (this.stopped) return;
    this.sent = true;
    this.watchForSilence();
    this.run.suspend?.addEventListener("abort", this.suspend);
    this.consume().then(
      () => this.stop({ stop: "interrupted", error: { code: "interrupted", message: "The response ended early." } }),
      (error) => this.stop({ stop: "failed", error: { code: "provider", message: messageOf(error) } }),
    );
  }

  /** Closes the connection now. The round is wound up a moment later, since the reader may be mid-event. */
  stop(how: Stop): void {
    if (this.stopped) return;
    this.stopped = true;
    this.stopWatching();
    this.run.suspend?.removeEventListener("abort", this.suspend);
    this.connection.abort();
    queueMicrotask(() => this.reader.end(how, this.usage(how.stop)));
  }

  private async consume(): Promise<void> {
    for await (const event of this.run.model.stream(this.request, this.connection.signal)) {
      if (this.stopped) return;
      this.heardAt = this.run.clock.now();
      const admitted = this.bounds.admit(event);
      if (admitted) this.take(admitted);
      this.checkBounds(event);
      while (this.lane.isDeep && !this.stopped) {
        this.heardAt = Infinity;
        await this.lane.nextChange();
        this.heardAt = this.run.clock.now();
        this.outputAt = this.heardAt;
      }
    }
  }

  private take(event: ModelEvent): void {
    switch (event.type) {
      case "alive":
        return;
      case "provider.call": {
        const { tool, input, output } = event;
        this.run.journal.record({
          type: "provider.called",
          actor: "provider",
          facts: { round: this.round.number, tool },
          content: { input, output },
        });
        return;
      }
      case "usage":
        this.reported = { ...this.reported, ...event.usage };
        return;
      case "retry":
        this.heardAt += event.waitMs;
        if (event.waitMs < NOTICEABLE_WAIT_MS) return;
        this.run.emit({
          type: "notice",
          kind: "retry",
          message: `${event.reason} Trying again in ${seconds(event.waitMs)}.`,
        });
        return;
      case "failure": {
        const { kind, message, refused } = event.failure;
        this.stop({ stop: kind === "interrupted" ? "interrupted" : "failed", error: { code: kind, message }, refused });
        return;
      }
      case "stop":
        this.takeStop(event);
        return;
      default:
        this.advanced ||= event.type === "text" ? event.text.trim() !== "" : event.type !== "reasoning";
        this.notes?.take(event);
        this.reader.take(event);
        if ("text" in event) this.count(event.text);
    }
  }

  private takeStop({ reason, raw, detail, refused }: Extract<ModelEvent, { type: "stop" }>): void {
    if (reason !== "refusal") {
      const isEmptyPause = reason === "paused" && !this.advanced;
      this.stop(isEmptyPause ? { stop: "interrupted", error: EMPTY_PAUSE } : { stop: reason, raw });
      return;
    }
    const message = `The provider refused to go on (${detail ?? raw}).`;
    this.stop({ stop: reason, raw, error: { code: "refusal", message }, refused });
    this.lane.cut("refusal", this.round.calls[0]?.number ?? this.run.calls.all.size + 1);
  }

  private count(text: string): void {
    this.outputTokens += weighTokens(text);
    // The request carries the limit too, but not every provider keeps to it.
    if (this.outputTokens > (this.round.allowance ?? Infinity)) this.stop({ stop: "over-budget" });
  }

  private checkBounds(event: ModelEvent): void {
    this.bounds.countCalls(this.round.calls.length);
    if (this.bounds.error) this.stop({ stop: "failed", error: this.bounds.error });
    if (isOutput(event) || event.type === "retry") this.outputAt = this.heardAt;
    const mostMs = MOST_IDLE_SPANS * this.run.limits.idleTimeoutMs;
    if (this.heardAt - this.outputAt <= mostMs) return;
    const message = `The provider sent only signs of life for ${seconds(mostMs)} (${MOST_IDLE_SPANS} times idleTimeoutMs).`;
    this.stop({ stop: "failed", error: { code: "idleTimeoutMs", message } });
  }

  private watchForSilence(): void {
    const { clock, limits, emit } = this.run;
    const silentMs = Math.max(0, clock.now() - this.heardAt);
    if (silentMs >= limits.idleTimeoutMs) {
      const message = `The provider sent nothing for ${seconds(limits.idleTimeoutMs)} (idleTimeoutMs).`;
      this.stop({ stop: "silent", error: { code: "idleTimeoutMs", message } });
      return;
    }
    const noticeMs = Math.min(WAITING_NOTICE_MS, limits.idleTimeoutMs / 2);
    if (silentMs >= noticeMs)
      emit({ type: "notice", kind: "waiting", message: `Waiting for the provider (${seconds(silentMs)}).` });
    const nextMs = silentMs < noticeMs ? noticeMs - silentMs : Math.min(silentMs, limits.idleTimeoutMs - silentMs);
    this.stopWatching = clock.after(Math.ceil(nextMs), () => this.watchForSilence());
  }

  private usage(stop: RoundStop): TokenUsage {
    const neverBegan = stop === "failed" && this.reported.inputTokens === undefined && this.bounds.characters === 0;
    if (neverBegan || !this.sent) return NO_USAGE;
    return usageOf(this.reported, { input: this.round.estimate, output: this.outputTokens });
  }
}

function seconds(ms: number): string {
  return `${Number((ms / 1000).toFixed(ms < 10_000 ? 1 : 0))} s`;
}
