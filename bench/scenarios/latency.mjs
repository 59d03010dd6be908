import { mkdirSync, statSync, watch } from "node:fs";
import { join } from "node:path";
import { inArena, inTurns } from "../arena.mjs";
import { CONTESTANTS, FLOOR, LEGATO, LEGATO_CLI } from "../contestants.mjs";
import { tenths, withRange } from "../figures.mjs";
import { chapters, repliesWith, writeFor } from "../script.mjs";
import { standings, target } from "../standings.mjs";

const PACING = { chunkSize: 128, delayMs: 2 };

export const title = "From a call's last byte to its file on disk";

export async function measure({ repeats }) {
  // The target is about the bare loop, and one run gives ten samples of a peer.
  const samples = await inTurns(CONTESTANTS, repeats, write, () => true);
  const delay = standings(samples, (one) => one.delays);
  const rows = CONTESTANTS.map((one) => ({ Contestant: one.name, "Delay, ms": withRange(delay.sorted(one), tenths) }));
  const targets = [LEGATO, LEGATO_CLI].map((ours) => {
    const over = delay.of(ours) - delay.of(FLOOR);
    return target(`${ours.name}: within 5 ms of the bare loop`, `${tenths(over)} ms later`, over <= 5);
  });
  return {
    tables: { latency: [rows, targets] },
    panels: { latency: { title: "A call's last byte to its file, ms", bars: delay.bars(), show: tenths } },
  };
}

function write(contestant) {
  const [sentAt, landedAt] = [new Map(), new Map()];
  const pieces = chapters.flatMap((file) => {
    const stamp = { until: () => Boolean(sentAt.set(file.path, performance.now())) };
    const call = writeFor(contestant, file);
    // The line break after a closing tag is what makes that call whole.
    if (typeof call === "string") return [call.slice(0, -1), stamp, "\n"];
    return [{ ...call, unfinished: true }, stamp, { moreArgs: "}" }];
  });
  return inArena(contestant, { replies: repliesWith(contestant, pieces), ...PACING }, async ({ run, workspace }) => {
    mkdirSync(join(workspace, "novel"));
    const watcher = watch(join(workspace, "novel"), (_kind, name) => {
      const file = chapters.find(({ path }) => path === `novel/${name}`);
      if (!file || landedAt.has(file.path)) return;
      const size = statSync(join(workspace, file.path), { throwIfNoEntry: false })?.size;
      if (size === file.content.length) landedAt.set(file.path, performance.now());
    });
    await run({ prompt: "Write ten chapters." }, chapters).finally(() => watcher.close());
    if (landedAt.size < chapters.length) throw new Error("A file landed unseen.");
    return { delays: chapters.map(({ path }) => landedAt.get(path) - sentAt.get(path)) };
  });
}
