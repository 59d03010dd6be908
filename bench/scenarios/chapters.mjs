import { readFileSync } from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { inArena, inTurns } from "../arena.mjs";
import { CONTESTANTS, FLOOR, LEGATO, LEGATO_CLI } from "../contestants.mjs";
import { whole, withRange } from "../figures.mjs";
import { chapters, prose, repliesFor, writeFor } from "../script.mjs";
import { isFarBehind, standings, target, times } from "../standings.mjs";

const CONTEXT_TOKENS = 100_000;
const DOLLARS_A_MILLION = { fresh: 3, cached: 0.3, output: 15 };
const TOKENS_A_SECOND = { fresh: 20_000, cached: 200_000, output: 80 };
const SECONDS_A_REQUEST = 0.5;
const KINDS = ["fresh", "cached", "output"];

export const title = "Ten 6 KB chapters on a 100k-token context";

export async function measure({ repeats }) {
  const sample = prose(CONTEXT_TOKENS * 8, 99);
  const context = sample.slice(0, Math.round((sample.length * CONTEXT_TOKENS) / countTokens(sample)));
  const prompt = `${context}\n\nWrite ten chapters from these notes into novel/.`;
  const stepwise = CONTESTANTS.filter(({ side, tuned }) => side === "peer" && !tuned).map((peer) => ({
    ...peer,
    name: `${peer.name}, a call a request`,
    isStepwise: true,
  }));
  // The counts are the same every time, so the repeats are for memory.
  const isSettled = (peer, samples) => isFarBehind(peer, samples, (one) => one.megabytes);
  const samples = await inTurns(CONTESTANTS, repeats, (contestant) => write(contestant, prompt), isSettled);
  const all = new Map([...samples, ...(await inTurns(stepwise, 1, (contestant) => write(contestant, prompt)))]);

  const figure = (name) => standings(all, (one) => one[name]);
  const [requests, input, cached, output, cost, seconds] = "requests input cached output cost seconds"
    .split(" ")
    .map(figure);
  const memory = standings(samples, (one) => one.megabytes);
  const rows = [...all.keys()].map((one) => ({
    Contestant: one.name,
    Requests: requests.of(one),
    "Input tokens": input.of(one),
    "Of which cached": cached.of(one),
    "Output tokens": output.of(one),
    "Cost, $": cost.of(one).toFixed(3),
    "Modelled time, s": seconds.of(one).toFixed(1),
  }));

  const ways = [
    ["a call a request", (one) => one.isStepwise, 11],
    ["all calls at once", (one) => !one.isStepwise && !one.tuned, 2],
    ["tuned", (one) => one.tuned],
  ];
  const against = (of, test) => of.of(of.rival(LEGATO, test)) / of.of(LEGATO);
  const ratios = ways.map(([way, test]) => ({
    "The best library, as a multiple of Legato": way,
    Input: against(input, test).toFixed(2),
    Cost: against(cost, test).toFixed(2),
    "Modelled time": against(seconds, test).toFixed(2),
  }));
  const over = input.of(LEGATO) / input.of(FLOOR) - 1;
  const targets = [
    ...ways.slice(0, 2).map(([way, test, least]) => {
      const ratio = against(input, test);
      return target(`At least ${least} times less input than any library, ${way}`, times(ratio), ratio >= least);
    }),
    target("At most 3% more input than the bare loop", `${(over * 100).toFixed(1)}% more`, over <= 0.03),
  ];

  const weights = CONTESTANTS.map((one) => ({
    Contestant: one.name,
    "Peak memory, MB": withRange(memory.sorted(one)),
  }));
  const lighter = [LEGATO, LEGATO_CLI].map((ours) => {
    const rival = memory.rival(ours);
    const ratio = memory.of(ours) / memory.of(rival);
    return target(`${ours.name}: below every peer`, `${times(ratio)} ${rival.name}`, ratio < 1);
  });

  const costs = [
    { label: "Bare loop", side: "floor", value: cost.of(FLOOR) },
    { label: "Legato", side: "legato", value: cost.of(LEGATO) },
    ...ways
      .toReversed()
      .map(([way, test]) => ({ label: `Peer, ${way}`, side: "peer", value: cost.of(cost.rival(LEGATO, test)) })),
  ];
  return {
    tables: { chapters: [rows, ratios, targets], memory: [weights, lighter] },
    panels: {
      cost: { title: "Ten chapters: cost with caching, $", bars: costs, show: (value) => value.toFixed(2) },
      memory: { title: "Ten chapters: peak memory, MB", bars: memory.bars(), show: whole },
    },
  };
}

const counted = new Map();
/** Remembered, so that the provider's counting is not timed again for each contestant. */
function countOnce(text) {
  if (!counted.has(text)) counted.set(text, countTokens(text));
  return counted.get(text);
}

function write(contestant, prompt) {
  const replies = contestant.isStepwise
    ? [...chapters.map((chapter) => [writeFor(contestant, chapter)]), "Done."]
    : repliesFor(contestant, chapters);
  return inArena(contestant, { replies, countTokens: countOnce }, async ({ run, provider, home }) => {
    const { ms } = await run({ prompt }, chapters, { weigh: true });
    const total = (field) => provider.requests.reduce((sum, request) => sum + request[field], 0);
    const [input, cached, output] = ["inputTokens", "cachedTokens", "outputTokens"].map(total);
    const tokens = { fresh: input - cached, cached, output };
    const sum = (weigh) => KINDS.reduce((all, kind) => all + weigh(kind), 0);
    const requests = provider.requests.length;
    return {
      ...{ requests, input, cached, output },
      cost: sum((kind) => (tokens[kind] * DOLLARS_A_MILLION[kind]) / 1e6),
      seconds: ms / 1000 + requests * SECONDS_A_REQUEST + sum((kind) => tokens[kind] / TOKENS_A_SECOND[kind]),
      megabytes: Number(readFileSync(join(home, "peak-kb"), "utf8")) / 1024,
    };
  });
}
