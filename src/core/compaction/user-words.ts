import { latestOf } from "../conversation/surroundings.ts";
import type { Conversation } from "../journal/conversation.ts";
import { saidIn } from "../journal/rounds.ts";
import type { UserPart } from "../model.ts";
import { estimateInputTokens } from "../tokens.ts";
import { compactionWords } from "../wording/compaction.ts";

/** Of the room that the present run's own words leave, so that work and summaries have the rest. */
const SHARE_FOR_EARLIER = 0.5;
/** A conversation's first messages often set its rules. */
const SHARE_FOR_FIRST = 1 / 3;

/** The user's words that a summary does not replace. */
export interface UserWords {
  /** What stands for each round's inputs, by the round's number. */
  inputs: Map<number, UserPart[]>;
  notes: UserPart[];
  /** How many messages are left to the summary. */
  leftOut: number;
}

/** Estimated tokens: the usual limit on input, and the most that still leaves room for a reply. */
export interface Room {
  usual: number;
  most: number;
}

interface Message {
  round?: number;
  parts: UserPart[];
  tokens: number;
}

/** All the words of the present run, and as many of the first and the latest messages before it as fit. */
export function userWords(conversation: Conversation, room: Room): UserWords {
  const inputs = new Map<number, UserPart[]>();
  const earlier: Message[] = [];
  for (const { number, run, inputs: said } of conversation.rounds) {
    if (said.length === 0) continue;
    const isOver = run !== conversation.run?.number;
    const parts = isOver ? [...said, text(compactionWords.taskEnded(conversation.runStatuses.get(run)))] : said;
    if (isOver) earlier.push({ round: number, parts, tokens: tokensOf(parts) });
    inputs.set(number, parts);
  }
  for (const note of conversation.notes) {
    const parts = [text(compactionWords.userNote(note))];
    earlier.push({ parts, tokens: tokensOf(parts) });
  }

  const present = tokensOf([...saidIn(conversation.run), ...conversation.inputs]);
  const standing = new Set(standingTexts(conversation));
  const left = { usual: room.usual - present - tokensOf([...standing].map(text)), most: room.most - present };
  const kept = fitting(earlier, left);
  const dropped = earlier.filter((message) => !kept.has(message));
  for (const { round, parts } of dropped) {
    const stays = parts.filter((part) => part.type === "text" && standing.has(part.text));
    if (round !== undefined) inputs.set(round, stays);
  }
  const notes = earlier.flatMap((message) => (message.round === undefined && kept.has(message) ? message.parts : []));
  return { inputs, notes, leftOut: dropped.length };
}

/** What Legato says only once, among the user's words: folders' instructions, and where the model is. */
export function standingTexts({ instructions, surroundings }: Conversation): string[] {
  return [...instructions.values(), ...latestOf(surroundings)];
}

function fitting(messages: Message[], room: Room): Set<Message> {
  const allowance = room.usual * SHARE_FOR_EARLIER;
  const total = messages.reduce((sum, { tokens }) => sum + tokens, 0);
  const largest = messages.reduce((most, { tokens }) => Math.max(most, tokens), 0);
  // One long document, and a few questions about it, may fill most of the window.
  if (total <= room.most && total - largest <= (room.most - largest) * SHARE_FOR_EARLIER) return new Set(messages);

  const kept = new Set<Message>();
  let used = 0;
  const keep = (ordered: Message[], limit: number) => {
    for (const message of ordered) {
      if (kept.has(message) || message.tokens > limit) continue;
      if (used + message.tokens > limit) return;
      used += message.tokens;
      kept.add(message);
    }
  };
  keep(messages, allowance * SHARE_FOR_FIRST);
  keep(messages.toReversed(), allowance);
  return kept;
}

const text = (words: string): UserPart => ({ type: "text", text: words });

function tokensOf(parts: UserPart[]): number {
  return estimateInputTokens({ system: "", tools: [], messages: [{ role: "user", parts }] });
}
