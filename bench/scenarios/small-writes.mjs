import { LEGATO } from "../contestants.mjs";
import { whole } from "../figures.mjs";
import { race } from "../race.mjs";
import { smallFiles } from "../script.mjs";

export const title = "1,000 writes of 100 bytes";

export async function measure({ repeats }) {
  const { time, rows, faster, within, nearFloor } = await race(smallFiles(1000), {
    chunkSize: 64,
    repeats,
    rivals: ["AI SDK", "pi core"],
  });
  const best = (wanted) => time.rival(LEGATO, ({ family }) => family === wanted);
  const targets = [
    faster(LEGATO, "the AI SDK", best("AI SDK")),
    within(LEGATO, 2, best("pi core")),
    nearFloor(LEGATO, 4),
  ];
  return {
    tables: { "small-writes": [rows, targets] },
    panels: { small: { title: `${title}, ms`, bars: time.bars(), show: whole } },
  };
}
