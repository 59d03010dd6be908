import { LEGATO, LEGATO_CLI } from "../contestants.mjs";
import { whole } from "../figures.mjs";
import { race } from "../race.mjs";
import { prose } from "../script.mjs";

export const title = "One 1 MB argument in 16-byte deltas";

export async function measure({ repeats }) {
  const files = [{ path: "large.txt", content: prose(1_000_000) }];
  const { time, rows, faster, nearFloor } = await race(files, { chunkSize: 16, repeats });
  const targets = [
    ...[LEGATO, LEGATO_CLI].map((ours) => faster(ours, "every peer", time.rival(ours))),
    nearFloor(LEGATO, 1.5),
  ];
  return {
    tables: { "large-body": [rows, targets] },
    panels: { large: { title: `${title}, ms`, bars: time.bars(), show: whole } },
  };
}
