import { statSync } from "node:fs";
import { resolve } from "node:path";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { head, listOf, oneLine, plural } from "../../core/text.ts";
import type { Mode } from "../../policy/modes.ts";
import type { Difference } from "../../replay/differences.ts";
import { applyElsewhere } from "../../replay/elsewhere.ts";
import { replay as replayRecording } from "../../replay/index.ts";
import { compareWithPolicy } from "../../replay/other-policy.ts";
import { type Recording, readRecording, recordingOf } from "../../replay/recording.ts";
import { policyLayers } from "../../settings/index.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { type Host, screensOf } from "../host.ts";
import { type StoreFlags, sessionNamed, withStore } from "../place.ts";

const SHOWN_CHARS = 160;
const SHOWN_BEFORE = 40;
const LONGEST_MESSAGE_CHARS = 4000;

interface ReplayFlags extends StoreFlags {
  policy?: string[];
  mode?: Mode;
  into?: string;
}

export async function replay(host: Host, source: string, flags: ReplayFlags): Promise<number> {
  if (flags.mode && !flags.policy)
    throw new LegatoError("usage", "--mode applies only with --policy. Give a policy file too.");
  const work = flags.policy ? judgeAgain : flags.into === undefined ? decideAgain : applyAgain;
  const file = resolve(host.cwd(), source);
  const isFile = /[\\/]|\.jsonl$/.test(source) || statSync(file, { throwIfNoEntry: false })?.isFile();
  if (!isFile)
    return withStore(host, flags, async (store) =>
      work(host, await recordingOf(store, await sessionNamed(store, source, flags)), flags),
    );
  return work(host, await readRecording(file), flags).catch((error: unknown) => {
    if (error instanceof LegatoError) throw error;
    // Only a record that was changed by hand can lack what its type promises.
    throw new LegatoError(
      "usage",
      `${source} holds a record of the wrong form (${oneLine(messageOf(error), 100)}). Export the session again.`,
    );
  });
}

async function decideAgain(host: Host, recording: Recording, flags: ReplayFlags): Promise<number> {
  const result = await replayRecording(recording);
  const { session, replayed, given, divergence } = result;
  const { out } = screensOf(host);
  const extent = `${plural(replayed.rounds, "round")}, ${plural(replayed.calls, "call")}`;
  if (flags.json) out.json(result);
  else if (!divergence) {
    out.line(
      `Session ${session} replays with no divergence: ${extent}, ${plural(replayed.records, "record")}.`,
      "green",
    );
    if (given > 0)
      out.line(
        `${plural(given, "more record")} taken as given: a crash lost the words behind them, or an earlier Legato ended a run that would now go on.`,
      );
  } else {
    out.line(`Session ${session} diverges at record ${divergence.seq} of ${result.records}, after ${extent}.`, "red");
    out.line(`  recorded: ${divergence.recorded}`);
    out.line(`  replayed: ${divergence.replayed ?? "nothing more"}${divergence.error ? ` (${divergence.error})` : ""}`);
    for (const difference of divergence.differences.filter(({ field }) => field !== "type")) {
      const [was, is] = excerpts(difference);
      out.line(difference.field, "bold");
      out.line(`  - ${was}`, "red");
      out.line(`  + ${is}`, "green");
    }
    if (divergence.sent !== undefined) {
      out.line("The request is not the one that was sent. It now ends with:", "bold");
      out.line(head(divergence.sent, LONGEST_MESSAGE_CHARS).replace(/^/gm, "  "));
    }
  }
  return divergence ? 1 : 0;
}

/** Both values, from a little before the place where they part. */
function excerpts({ recorded, replayed }: Difference): string[] {
  const [was = "", is = ""] = [recorded, replayed].map((value) => JSON.stringify(value) ?? "(absent)");
  let same = 0;
  while (same < was.length && was[same] === is[same]) same++;
  const from = Math.max(0, same - SHOWN_BEFORE);
  const to = from + SHOWN_CHARS;
  return [was, is].map(
    (text) => `${from > 0 ? "…" : ""}${text.slice(from, to).toWellFormed()}${text.length > to ? "…" : ""}`,
  );
}

async function judgeAgain(host: Host, recording: Recording, flags: ReplayFlags): Promise<number> {
  const from = flags.policy?.map((file) => resolve(host.cwd(), file));
  const result = await compareWithPolicy(recording, policyLayers({ from }, { env: host.env }), flags.mode);
  const { judged, different, unjudged } = result;
  const { out } = screensOf(host);
  const nameOf = ({ call, tool, target, phase }: (typeof unjudged | typeof different)[number]) =>
    oneLine(`${call} ${tool} ${target}${phase === "changes" ? " (its file changes)" : ""}`, 240);
  if (flags.json) out.json(result);
  else {
    for (const one of different) {
      out.line(nameOf(one), "bold");
      out.line(`  was ${one.was.decision}, by ${one.was.rule}`);
      out.line(
        `  now ${one.now.decision}, by ${one.now.rule}: ${one.now.reason}`,
        one.now.decision === "allow" ? "green" : "red",
      );
    }
    for (const one of unjudged) out.line(`${nameOf(one)} could not be judged: ${one.why}.`, "yellow");
    const rest = unjudged.length > 0 ? ` ${unjudged.length} more could not be judged.` : "";
    out.line(`${different.length} of ${plural(judged, "verdict")} would have been different.${rest}`);
  }
  return different.length > 0 ? 1 : 0;
}

async function applyAgain(host: Host, recording: Recording, { into = "", json }: ReplayFlags): Promise<number> {
  if (into === "") throw new LegatoError("usage", "--into is empty. Name a folder.");
  const result = await applyElsewhere(recording, resolve(host.cwd(), into), [stateFolder(host.env)]);
  const { out, err } = screensOf(host);
  if (json) out.json(result);
  if (result.status === "conflict") {
    const remedy = "Nothing was changed. Start from a copy of the workspace as it was before the session.";
    err.line(`legato: in ${into}, not as the session found it: ${listOf(result.conflicts)}. ${remedy}`);
    return 1;
  }
  if (json) return 0;
  for (const { path, action } of result.files) out.line(`${action.padEnd(6)} ${path}`);
  for (const { call, tool, reason } of result.leftOut) out.line(`${call} ${tool}: ${reason}.`, "yellow");
  out.line(
    result.files.length > 0
      ? `Changed ${plural(result.files.length, "path")} in ${into}.`
      : `There is nothing to change in ${into}.`,
  );
  return 0;
}
