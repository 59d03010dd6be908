import { isUtf8 } from "node:buffer";
import { shownOutcome } from "../core/ending.ts";
import { foldRecords } from "../core/journal/journal.ts";
import type { ModelCall } from "../core/journal/rounds.ts";
import { canonicalJson } from "../core/json.ts";
import { pathGlobProblem } from "../policy/globs.ts";
import type { Recording } from "../replay/recording.ts";
import { type MadeCall, madeCall } from "./conduct.ts";
import type { CallPattern } from "./expectations.ts";
import { type FileHistory, identityOf } from "./file-history.ts";
import { textOf } from "./judge.ts";
import { Relocation } from "./relocation.ts";
import type { Script } from "./responses.ts";
import { groupsOf } from "./results.ts";

/** These keep one case to a small part of a suite's size limit. */
const MOST_ENTRIES = 100;
const LONGEST_QUOTED_BYTES = 400;

/** The parts of a case that come from what a session did, as they are written in a suite. */
export async function caseOf(recording: Recording, { runs }: Script, history: FileHistory) {
  const state = foldRecords(recording.records).conversation;
  const calls = [...state.calls.values()];
  const relocation = new Relocation(recording.info.workspace?.root);
  const describe = (call: ModelCall) => patternOf(madeCall(call, state), relocation, call.arrival === "whole");
  const mode = runs[0]?.mode;
  const prompts = runs.map(({ prompt, attached, mode: own, scope = {} }) => {
    const more = {
      ...(attached.length > 0 && { attach: attached }),
      ...(own !== mode && { mode: own }),
      ...(scope.tools && { tools: [...scope.tools, ...(scope.ownTools ?? [])] }),
      ...(scope.instructions && { instructions: scope.instructions }),
    };
    if (prompt === undefined) return { resume: true, ...more };
    return Object.keys(more).length > 0 ? { text: prompt, ...more } : prompt;
  });
  const isGranted = ({ decision }: ModelCall) => decision?.rule.startsWith("grant:");
  const approved = calls.filter((call) => call.decision?.decision === "allow" && (call.approval || isGranted(call)));
  const wasAsked = calls.some((call) => call.approval?.answers.length || isGranted(call));
  const status = runs.at(-1)?.status;
  const files = await filesOf(recording, history);
  const made = callsOf(calls, describe);
  const failed = distinct(calls.filter((call) => madeCall(call, state).threw !== undefined).map(describe));
  return {
    prompt: prompts.length === 1 ? prompts[0] : prompts,
    mode,
    approve: wasAsked ? distinct(approved.map(describe)) : undefined,
    expect: {
      status: status === "done" ? undefined : status,
      files: files.length > 0 ? Object.fromEntries(files) : undefined,
      calls: made.length > 0 ? made : undefined,
      mayFail: failed.length > 0 ? failed : undefined,
      maxRounds: runs.reduce((sum, { responses }) => sum + responses.length, 0),
    },
  };
}

async function filesOf({ blob }: Recording, { start, end }: FileHistory) {
  const changed = [...end].filter(([path, { entry }]) => identityOf(entry) !== identityOf(start.get(path) ?? null));
  const isParent = (folder: string) => changed.some(([path]) => path.startsWith(`${folder}/`));
  const files: [string, string | object][] = [];
  for (const [path, { entry, byCommand }] of changed) {
    if (files.length === MOST_ENTRIES) break;
    if (path.includes("\\") || (entry?.kind === "folder" && isParent(path))) continue;
    // What a command writes may hold a time or the folder's own path.
    if (entry?.kind !== "file" || byCommand) files.push([path, entry ? "exists" : "absent"]);
    else {
      const bytes = entry.size <= LONGEST_QUOTED_BYTES ? await blob(entry.hash) : undefined;
      const text = bytes && isUtf8(bytes) ? textOf(bytes) : undefined;
      files.push([path, text === undefined ? { sha256: entry.hash } : { equals: text }]);
    }
  }
  return files;
}

/** What had an effect, and what policy refused. A failure or a look around is not worth holding a later run to. */
function callsOf(calls: ModelCall[], describe: (call: ModelCall) => CallPattern): CallPattern[] {
  const patterns = calls.flatMap((call): CallPattern[] => {
    const [outcome, risk] = [call.settlement && shownOutcome(call.settlement), call.settlement?.risk];
    if (outcome === "denied") return [{ ...describe(call), outcome }];
    return outcome === "ok" && risk !== "read" ? [describe(call)] : [];
  });
  return distinct(patterns).slice(0, MOST_ENTRIES);
}

function distinct(patterns: CallPattern[]): CallPattern[] {
  return groupsOf(patterns, canonicalJson).map(([pattern]) => pattern);
}

function patternOf({ tool, paths, ...call }: MadeCall, relocation: Relocation, isWhole: boolean): CallPattern {
  const args = relocation.args(call.args);
  if (tool === "run_command" && typeof args.command === "string" && args.command.trim())
    return { tool, command: args.command.trim() };
  const [path] = paths;
  if (path && path === path.trim() && !/[*?[\]{}]/.test(path) && !pathGlobProblem(path))
    return { tool, path: path.includes("/") ? path : `./${path}` };
  const short = Object.entries(args).filter(([, value]) => canonicalJson(value).length <= 80);
  return short.length > 0 && isWhole ? { tool, args: Object.fromEntries(short) } : { tool };
}
