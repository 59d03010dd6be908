import { mayHaveApplied } from "../journal/entities.ts";
import type { SessionState } from "../journal/state.ts";
import type { Message, UserPart } from "../model.ts";
import { addRound, assistantParts } from "../run/transcript.ts";
import { compactionWords } from "../wording/compaction.ts";
import { SHORT_CHARS, withoutBodies, withoutOutputs } from "./references.ts";

/** A command that changes more files than this in one top-level folder is listed by that folder. */
const MOST_LISTED_PER_FOLDER = 50;

/** The whole history in less room: the summary, if there is one, then references, then the last rounds as they were. */
export function rebuild(state: SessionState, verbatimRounds: number): Message[] {
  const { rounds, summary } = state;
  const from = summary?.through ?? 0;
  const messages: Message[] = [];
  for (const [offset, round] of rounds.slice(from).entries()) {
    const isVerbatim = round.number > rounds.length - verbatimRounds;
    // The first round's receipts answer calls that the summary has replaced.
    const receipts =
      summary && offset === 0
        ? opening(state, summary)
        : isVerbatim
          ? round.receipts
          : withoutOutputs(round.receipts, rounds[round.number - 2], SHORT_CHARS);
    addRound(
      messages,
      [...receipts, ...round.inputs],
      isVerbatim ? assistantParts(round, false) : withoutBodies(round),
    );
  }
  return messages;
}

/** What no summary is trusted with: the user's own words and attachments, which tasks are over, and what has changed. */
function opening(state: SessionState, { through, text }: NonNullable<SessionState["summary"]>): UserPart[] {
  const goingOn = state.rounds[through]?.run;
  const said = state.rounds.slice(0, through).flatMap(({ inputs, run }): UserPart[] => {
    const isOver = inputs.length > 0 && run !== goingOn;
    return isOver ? [...inputs, { type: "text", text: compactionWords.taskEnded(state.runStatuses.get(run)) }] : inputs;
  });
  return [...said, { type: "text", text: compactionWords.summary(text, changedFiles(state).join("\n")) }];
}

function changedFiles({ calls }: SessionState): string[] {
  const listed = new Set<string>();
  for (const call of calls.values()) {
    const changes = mayHaveApplied(call) ? (call.intent?.plan?.changes ?? call.settlement?.changes ?? []) : [];
    const byFolder = new Map<string, string[]>();
    for (const { path, before, after } of changes) {
      const [top = ""] = path.split("/", 1);
      if ((after ?? before)?.kind === "folder" || top === ".git") continue;
      if (!byFolder.get(top)?.push(path)) byFolder.set(top, [path]);
    }
    for (const [top, paths] of byFolder) {
      const isBulk = call.staged && paths.length > MOST_LISTED_PER_FOLDER;
      for (const line of isBulk ? [compactionWords.manyFiles(top, paths.length)] : paths) listed.add(line);
    }
  }
  return [...listed];
}
