import { median } from "./figures.mjs";

/** One figure of every contestant's samples, and the comparisons that targets are made of. Less is always better. */
export function standings(samples, figureOf) {
  const sorted = (contestant) =>
    samples
      .get(contestant)
      .flatMap(figureOf)
      .sort((a, b) => a - b);
  const of = (contestant) => median(sorted(contestant));
  const everyone = [...samples.keys()];
  const least = (test) => everyone.filter(test).sort((a, b) => of(a) - of(b))[0];
  return {
    sorted,
    of,
    /** The best peer of the same kind, library or command, at its best settings. */
    rival: (ours, test = () => true) => least((one) => one.side === "peer" && one.kind === ours.kind && test(one)),
    /** For the chart: Legato as it comes, and each peer at its best. */
    bars: () =>
      [...new Set(everyone.map(({ family }) => family))].map((family) => {
        const best = least((one) => one.family === family && one.flow !== "native");
        return { label: family, side: best.side, value: of(best) };
      }),
  };
}

export const target = (wanted, measured, holds) => ({
  Target: wanted,
  Measured: measured,
  Holds: holds ? "yes" : "no",
});
export const times = (ratio) => (ratio === 0 ? "a timeout for" : `${ratio.toFixed(2)} times`);

/** Whether a peer is half as much again behind the best of its kind, so that no target is about it. */
export function isFarBehind(peer, samples, figureOf) {
  const { of, rival } = standings(samples, figureOf);
  return of(peer) === Infinity || of(peer) > 1.5 * of(rival(peer));
}
