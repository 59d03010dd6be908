import { inArena, inTurns } from "./arena.mjs";
import { CONTESTANTS, FLOOR } from "./contestants.mjs";
import { withRange } from "./figures.mjs";
import { repliesFor } from "./script.mjs";
import { isFarBehind, standings, target, times } from "./standings.mjs";

/** A peer is given up on after this many times the bare loop's whole process, so that the limit suits the machine. */
const PATIENCE = 20;

/** Times everyone on one response that writes these files, sent as fast as it is read. A target names `rivals`. */
export async function race(files, { chunkSize, repeats, rivals = [] }) {
  let limitMs;
  const sample = (contestant) =>
    inArena(contestant, { replies: repliesFor(contestant, files), chunkSize }, async ({ run }) => {
      const giveUpAfterMs = contestant.side === "peer" ? limitMs : undefined;
      const { ms, startMs } = await run({ prompt: "Write the files." }, files, { giveUpAfterMs });
      if (contestant === FLOOR) limitMs ??= Math.ceil(PATIENCE * (startMs + ms));
      return ms;
    });
  const isSettled = (peer, samples) => !rivals.includes(peer.family) && isFarBehind(peer, samples, (ms) => ms);
  const time = standings(await inTurns(CONTESTANTS, repeats, sample, isSettled), (ms) => ms);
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
    within: (ours, most, rival) =>
      target(
        `${ours.name}: at most ${most} times ${rival.name}`,
        times(ratio(ours, rival)),
        ratio(ours, rival) <= most,
      ),
    nearFloor: (ours, most) =>
      target(
        `${ours.name}: at most ${most} times the bare loop`,
        times(ratio(ours, FLOOR)),
        ratio(ours, FLOOR) <= most,
      ),
  };
}
