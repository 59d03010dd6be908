import { join } from "node:path";
import { replay } from "../recorded/replay.mjs";
import { readSessions } from "../recorded/sessions.mjs";
import { loadSource } from "../recorded/source.mjs";
import { target } from "../standings.mjs";

const CHARACTERS_A_TOKEN = 4;
/** The recorded model's prices for input. */
const DOLLARS_A_TOKEN = { fresh: 2e-6, cached: 0.2e-6 };
const [TESTS, SCRIPTS] = ["Legato, expecting tests to pass", "Legato, expecting scripts to as well"];
const MODELS = {
  "Legato, no expectations": ["edit"],
  [TESTS]: ["edit", "test"],
  [SCRIPTS]: ["edit", "test", "script"],
};

export const title = "Recorded sessions of a real model";

export async function measure() {
  const folder = process.env.LEGATO_RECORDED_SESSIONS;
  if (!folder) throw new Error("Set LEGATO_RECORDED_SESSIONS to the folder that holds shell-sessions.jsonl.gz.");
  const source = await loadSource();
  const totals = {};
  const add = (name, bill) => {
    totals[name] ??= { requests: 0, input: 0, wasted: 0, cost: 0, unanswered: 0 };
    for (const [figure, amount] of Object.entries(bill)) totals[name][figure] += amount;
  };

  for (const session of await readSessions(join(folder, "shell-sessions.jsonl.gz"), source)) {
    const { steps } = session;
    add(
      "The recording",
      billOf(
        steps,
        requestsOfPeer(steps, () => false),
      ),
    );
    add("A batching peer, at best", billOf(steps, requestsOfPeer(steps, isSilentEdit)));
    const stepwise = await replay(source, session, []);
    for (const [name, goesOnBehind] of Object.entries(MODELS)) {
      const { requests, unanswered } = await replay(source, session, goesOnBehind);
      // Wasted output lengthens the history, and output that was no news shortens it.
      const sized = requests.map((request) => ({
        ...request,
        extraTokens: (request.characters - stepwise.requests[request.first].characters) / CHARACTERS_A_TOKEN,
      }));
      add(name, { ...billOf(steps, sized), unanswered });
    }
  }

  const less = (name, figure) => 100 * (1 - totals[name][figure] / totals["The recording"][figure]);
  const percent = (name, figure) => `${less(name, figure).toFixed(1)}%`;
  const rows = Object.entries(totals).map(([name, { requests, input, wasted, cost, unanswered }]) => ({
    Loop: name,
    Requests: requests,
    Fewer: percent(name, "requests"),
    "Input tokens, millions": (input / 1e6).toFixed(1),
    "Wasted output tokens": wasted,
    "Cost, $": cost.toFixed(2),
    Less: percent(name, "cost"),
    "Commands refused": unanswered,
  }));
  const targets = [
    ["Expecting tests: at least 23% fewer requests", TESTS, "requests", 23],
    ["Expecting tests: at least 14% less cost", TESTS, "cost", 14],
    ["Expecting scripts too: at least 38% fewer requests", SCRIPTS, "requests", 38],
  ].map(([wanted, name, figure, least]) => target(wanted, percent(name, figure), less(name, figure) >= least));
  return { tables: { sessions: [rows, targets] }, panels: {} };
}

const isSilentEdit = ({ kind, exit, output }) => kind === "edit" && exit === 0 && output.trim() === "";

/** A peer's model joins a step to the next where it foresees that there will be nothing to read, and is never wrong. */
function requestsOfPeer(steps, joins) {
  return steps.flatMap((_step, first) => (first > 0 && joins(steps[first - 1]) ? [] : { first, written: 1 }));
}

/** A request is billed as the recorded one for its first step, but only what the request before it sent can be cached. */
function billOf(steps, requests) {
  const sum = (some, field) => some.reduce((total, step) => total + step[field], 0);
  const bill = { requests: requests.length, input: 0, wasted: 0, cost: sum(steps, "outputCost") };
  for (const [index, { first, written, extraTokens = 0 }] of requests.entries()) {
    const { inputTokens, cachedTokens, inputCost } = steps[first];
    const before = requests[index - 1];
    const input = inputTokens + extraTokens;
    const isAsRecorded = !before || (before.first === first - 1 && extraTokens === 0);
    const shared = before?.extraTokens ?? 0;
    const cached = isAsRecorded
      ? cachedTokens
      : cachedTokens && Math.max(0, Math.min(cachedTokens, steps[before.first].inputTokens) + shared);
    const moreFresh = input - cached - (inputTokens - cachedTokens);
    const wasted = steps.slice(requests[index + 1]?.first ?? steps.length, first + written);
    bill.input += input;
    bill.wasted += sum(wasted, "outputTokens");
    bill.cost += inputCost + moreFresh * DOLLARS_A_TOKEN.fresh + (cached - cachedTokens) * DOLLARS_A_TOKEN.cached;
    bill.cost += sum(wasted, "outputCost");
  }
  return bill;
}
