import { inArena, inTurns } from "./arena.mjs";
import { CONTESTANTS, FLOOR } from "./contestants.mjs";
import { withRange } from "./figures.mjs";
import { repliesFor } from "./script.mjs";
import { standings, target, times } from "./standings.mjs";

/** Times everyone on one response that writes these files, sent as fast as it is read. */
export async function race(files, { chunkSize, repeats }) {
  const samples = await inTurns(CONTESTANTS, repeats, (contestant) =>
    inArena(contestant, { replies: repliesFor(contestant, files), chunkSize }, ({ run }) =>
      run({ prompt: "Write the files." }, files, { mayTimeOut: contestant.side === "peer" }),
    ),
  );
  const time = standings(samples, ({ ms }) => ms);
  const ratio = (one, other) => time.of(one) / time.of(other);
  return {
    time,
    rows: CONTESTANTS.map((one) => ({
      Contestant: one.name,
      "Time, ms": withRange(time.sorted(one)),
      "Times the bare loop": Number.isFinite(time.of(one)) ? ratio(one, FLOOR).toFixed(1) : "",
    })),
    faster: (ours, whom, rival) =>
      target(`${ours.name}: faster than ${whom}`, `${times(ratio(ours, rival))} ${rival.name}`, ratio(ours, rival) < 1),
    nearFloor: (ours, most) =>
      target(
        `${ours.name}: at most ${most} times the bare loop`,
        times(ratio(ours, FLOOR)),
        ratio(ours, FLOOR) <= most,
      ),
  };
}
