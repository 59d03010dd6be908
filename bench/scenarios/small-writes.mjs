import { LEGATO } from "../contestants.mjs";
import { whole } from "../figures.mjs";
import { race } from "../race.mjs";
import { smallFiles } from "../script.mjs";

export const title = "1,000 writes of 100 bytes";

export async function measure({ repeats }) {
  const { time, rows, faster, nearFloor } = await race(smallFiles(1000), { chunkSize: 64, repeats, rivals: "AI SDK" });
  const rival = time.rival(LEGATO, ({ family }) => family === "AI SDK");
  return {
    tables: { "small-writes": [rows, [faster(LEGATO, "the AI SDK", rival), nearFloor(LEGATO, 4)]] },
    panels: { small: { title: `${title}, ms`, bars: time.bars(), show: whole } },
  };
}
