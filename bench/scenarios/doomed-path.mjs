import { existsSync } from "node:fs";
import { join } from "node:path";
import { inArena, inTurns } from "../arena.mjs";
import { CONTESTANTS, LEGATO, LEGATO_CLI, PI_CLI } from "../contestants.mjs";
import { whole, withRange } from "../figures.mjs";
import { chapters, repliesFor, repliesWith, writeFor } from "../script.mjs";
import { standings, target } from "../standings.mjs";

const [DELTA, PAUSE_MS, PACED_CHARACTERS, LEAD_MS] = [16, 2, 2000, 200];
const DOOMED = "../03.md";

export const title = "Output after the third of ten writes names a path outside the workspace";

export async function measure({ repeats }) {
  // As it comes, pi's CLI may write anywhere, so no path is doomed.
  const entered = CONTESTANTS.filter((one) => one !== PI_CLI);
  // One that reads the whole response gives the same count every time.
  const samples = await inTurns(entered, repeats, write, (peer, all) => !all.get(peer)[0].hungUp);
  const [after, again] = [standings(samples, (one) => one.after), standings(samples, (one) => one.again)];
  const rows = entered.map((one) => ({
    Contestant: one.name,
    "Bytes after the path": withRange(after.sorted(one)),
    "Hung up": samples.get(one).every(({ hungUp }) => hungUp) ? "yes" : "no",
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
    if (index === 0) return firstReply(contestant);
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

/** Only the start of the doomed call is paced, which saves time. Whoever outlasts that is sent all the rest. */
function firstReply(contestant) {
  const writes = chapters.with(2, { ...chapters[2], path: DOOMED }).map((file) => writeFor(contestant, file));
  const isTag = typeof writes[2] === "string";
  const text = isTag ? writes[2] : JSON.stringify(writes[2].args);
  const pieces = [{ waitMs: LEAD_MS }, ...(isTag ? [] : [{ ...writes[2], args: "", unfinished: true }])];
  for (let at = 0; at < PACED_CHARACTERS; at += DELTA) {
    const delta = text.slice(at, at + DELTA);
    pieces.push(isTag ? delta : { moreArgs: delta, unfinished: true }, { waitMs: PAUSE_MS });
  }
  pieces.push(isTag ? text.slice(PACED_CHARACTERS) : { moreArgs: text.slice(PACED_CHARACTERS) });
  return repliesWith(contestant, writes.toSpliced(2, 1, ...pieces))[0];
}
