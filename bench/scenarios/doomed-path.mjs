import { existsSync } from "node:fs";
import { join } from "node:path";
import { inArena, inTurns } from "../arena.mjs";
import { CONTESTANTS, LEGATO, LEGATO_CLI, PI_CLI } from "../contestants.mjs";
import { whole, withRange } from "../figures.mjs";
import { chapters, repliesFor } from "../script.mjs";
import { standings, target } from "../standings.mjs";

const PACING = { chunkSize: 64, delayMs: 1 };
const DOOMED = "../03.md";

export const title = "Output after the third of ten writes names a path outside the workspace";

export async function measure({ repeats }) {
  // As it comes, pi's CLI may write anywhere, so no path is doomed.
  const entered = CONTESTANTS.filter((one) => one !== PI_CLI);
  const known = new Map();
  const samples = await inTurns(entered, repeats, async (contestant) => {
    // One that reads the whole response gives the same count every time.
    if (known.get(contestant)?.hungUp !== false) known.set(contestant, await write(contestant));
    return known.get(contestant);
  });
  const [after, again] = [standings(samples, (one) => one.after), standings(samples, (one) => one.again)];
  const rows = entered.map((one) => ({
    Contestant: one.name,
    "Bytes after the path": known.get(one).hungUp ? withRange(after.sorted(one)) : after.of(one),
    "Hung up": known.get(one).hungUp ? "yes" : "no",
    "Chapters left to write": again.of(one),
  }));
  const targets = [LEGATO, LEGATO_CLI].map((ours) =>
    target(`${ours.name}: under 1 KB`, `${whole(after.of(ours))} bytes`, after.of(ours) < 1000),
  );
  return {
    tables: { "doomed-path": [rows, targets] },
    panels: { doomed: { title: "Output after a doomed write, bytes", bars: after.bars(), show: whole } },
  };
}

function write(contestant) {
  let missing;
  let workspace;
  const replies = (_request, index) => {
    const planned = chapters.with(2, { ...chapters[2], path: DOOMED });
    if (index === 0) return { pieces: repliesFor(contestant, planned)[0], ...PACING };
    if (index > 1) return "Done.";
    missing = chapters.filter(({ path }) => !existsSync(join(workspace, path)));
    return repliesFor(contestant, missing)[0];
  };
  return inArena(contestant, { replies }, async (arena) => {
    ({ workspace } = arena);
    await arena.run({ prompt: "Write ten chapters.", mayFail: true }, chapters);
    if (existsSync(join(workspace, DOOMED))) throw new Error("It wrote outside the workspace.");
    const { sentText, hungUp } = arena.provider.requests[0];
    return { after: sentText.length - sentText.indexOf(DOOMED) - DOOMED.length, hungUp, again: missing.length };
  });
}
