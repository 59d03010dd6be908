import { visibleWidth } from "@mariozechner/pi-tui";
import type { RunEvent } from "../../core/journal/events.ts";
import { dollars } from "../../core/price.ts";
import { plural } from "../../core/text.ts";
import type { Trace } from "../../trace/model.ts";
import { innermost } from "./open-calls.ts";
import { ACCENT, MARGIN, type Theme } from "./theme.ts";

const CROWDED_SHARE = 0.8;

/** Where a session stands. It follows a run's events, and is read from the journal again after each. */
export class Meter {
  /** The tokens that the next request starts from. */
  context = 0;
  /** Absent while no request has had a price. */
  cost?: number;
  roundsSaved = 0;

  static of({ runs, totals }: Trace): Meter {
    const meter = new Meter();
    for (const { rounds, events, saved } of runs) {
      const last = rounds.findLast(({ usage }) => usage?.inputTokens);
      if (last?.usage) meter.context = last.usage.inputTokens + last.usage.outputTokens;
      for (const event of events)
        if (event.kind === "compaction" && event.afterRound >= (last?.round ?? 0)) meter.context = event.after;
      meter.roundsSaved += saved?.batched.requests ?? 0;
    }
    meter.cost = totals.cost ?? undefined;
    return meter;
  }

  count(event: RunEvent): void {
    if (event.type === "context.compacted") this.context = event.after;
    if (event.type === "round.ended" && event.usage.inputTokens > 0)
      this.context = event.usage.inputTokens + event.usage.outputTokens;
    // A sub-agent has a context of its own, but spends the same money.
    const inner = innermost(event);
    if (inner.type === "round.ended" && inner.cost !== undefined) this.cost = (this.cost ?? 0) + inner.cost;
  }
}

export interface Status {
  model: string;
  mode: string;
  effort?: string;
  /** Commands run outside any sandbox. */
  unconfined?: boolean;
  window?: number;
  meter: Meter;
}

/** On one line where that fits, and otherwise on as many as it takes. */
export function statusLines(status: Status, width: number, theme: Theme): string[] {
  const { model, mode, effort, unconfined, window, meter } = status;
  const { context, cost, roundsSaved } = meter;
  const share = window ? context / window : 0;
  const size = window ? `${compact(context)}/${compact(window)} (${Math.round(share * 100)}%)` : compact(context);
  const setup = [
    theme.text(effort ? `${model} (${effort})` : model, "dim"),
    theme.text(mode, mode === "plan" ? ACCENT : mode === "ask" || mode === "read-only" ? "dim" : "yellow"),
    ...(unconfined ? [theme.text("unconfined", "red")] : []),
  ];
  const spend = [
    theme.text(`context ${size}`, share >= CROWDED_SHARE ? "yellow" : "dim"),
    ...(cost !== undefined || context > 0 ? [theme.text(cost === undefined ? "no price" : dollars(cost), "dim")] : []),
    theme.text(`${plural(roundsSaved, "round")} saved`, roundsSaved > 0 ? "green" : "dim"),
  ];
  const dot = theme.text(" · ", "dim");
  const left = MARGIN + setup.join(dot);
  const roomBetween = () => width - visibleWidth(left + spend.join(dot));
  // A zero is not worth a second line.
  if (roundsSaved === 0 && roomBetween() < 2) spend.pop();
  const [between, right] = [roomBetween(), spend.join(dot)];
  if (between >= 2) return [left + " ".repeat(between) + right];
  return [setup, spend].flatMap(([first, ...rest]) => {
    const lines = [MARGIN + first];
    for (const part of rest)
      lines.push(visibleWidth(lines.at(-1) + dot + part) <= width ? lines.pop() + dot + part : MARGIN + part);
    return lines;
  });
}

function compact(tokens: number): string {
  if (tokens < 1000) return String(tokens);
  const [size, unit] = tokens < 999_500 ? [tokens / 1e3, "k"] : [tokens / 1e6, "M"];
  return `${Number(size.toFixed(size < 10 ? 1 : 0))}${unit}`;
}
