import { inArena, inTurns } from "../arena.mjs";
import { CONTESTANTS, LEGATO_CLI } from "../contestants.mjs";
import { whole, withRange } from "../figures.mjs";
import { standings, target, times } from "../standings.mjs";

export const title = "From the start of a command to its first request";

export async function measure({ repeats }) {
  const commands = CONTESTANTS.filter(({ kind }) => kind === "cli");
  // Unmeasured, to fill the page cache and any cache of compiled code.
  await inTurns(commands, 1, startTwice);
  const samples = await inTurns(commands, repeats + 2, startTwice);
  const [first, later] = [standings(samples, (one) => one.first), standings(samples, (one) => one.later)];
  const rows = commands.map((one) => ({
    Contestant: one.name,
    "In a new home, ms": withRange(first.sorted(one)),
    "The next time, ms": withRange(later.sorted(one)),
  }));
  const targets = Object.entries({ "in a new home": first, "the next time": later }).map(([when, time]) => {
    const rival = time.rival(LEGATO_CLI);
    const ratio = time.of(LEGATO_CLI) / time.of(rival);
    return target(`At most 0.6 times pi's, ${when}`, `${times(ratio)} ${rival.name}`, ratio <= 0.6);
  });
  return {
    tables: { start: [rows, targets] },
    panels: { start: { title: "Start to first request, ms", bars: later.bars(), show: whole } },
  };
}

function startTwice(contestant) {
  return inArena(contestant, { replies: () => "Hello." }, async ({ run }) => {
    const greet = async () => (await run({ prompt: "Say hello.", tool: "none" }, [])).startMs;
    return { first: await greet(), later: await greet() };
  });
}
