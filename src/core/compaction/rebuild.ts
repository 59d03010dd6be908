import { addRound, assistantParts } from "../conversation/transcript.ts";
import { withoutRefused } from "../conversation/withheld.ts";
import { mayHaveApplied } from "../journal/call.ts";
import type { Conversation } from "../journal/conversation.ts";
import type { Message, UserPart } from "../model.ts";
import { checklistOf } from "../todos.ts";
import { estimateTokens } from "../tokens.ts";
import { compactionWords } from "../wording/compaction.ts";
import { todoWords } from "../wording/tools.ts";
import { folderOf, isFolderChange } from "../workspace.ts";
import { ends, SHORT_CHARS, withoutBodies, withoutOutputs } from "./references.ts";
import type { UserWords } from "./user-words.ts";

type Summary = NonNullable<Conversation["summary"]>;

/** The whole history in less room: the summary, if there is one, then references, then the last rounds as they were. */
export function rebuild(
  conversation: Conversation,
  verbatimRounds: number,
  words: UserWords,
  files: string,
): Message[] {
  const { rounds, summary } = conversation;
  const from = summary?.through ?? 0;
  const allowed = (parts: UserPart[]) => withoutRefused(conversation, { role: "user", parts }).parts;
  const messages: Message[] = [];
  for (const [offset, round] of rounds.slice(from).entries()) {
    const isVerbatim = round.number > rounds.length - verbatimRounds;
    // The first round's receipts answer calls that the summary has replaced.
    const receipts =
      summary && offset === 0
        ? opening(conversation, summary, words, files)
        : isVerbatim
          ? round.receipts
          : withoutOutputs(allowed(round.receipts), rounds[round.number - 2], SHORT_CHARS);
    addRound(
      messages,
      [...receipts, ...round.inputs],
      isVerbatim ? assistantParts(round, false) : withoutBodies(round),
    );
  }
  if (summary && from === rounds.length) addRound(messages, opening(conversation, summary, words, files), []);
  return withTodos(messages, conversation);
}

/** The call that set the list may have lost its body, or be gone. The last user message is the nearest place for it. */
function withTodos(messages: Message[], { todos }: Conversation): Message[] {
  const last = messages.findLastIndex(({ role }) => role === "user");
  const message = messages[last];
  if (message?.role !== "user" || todos.length === 0) return messages;
  const parts: UserPart[] = [...message.parts, { type: "text", text: todoWords.kept(checklistOf(todos)) }];
  return messages.with(last, { role: "user", parts });
}

/** What no summary is trusted with: the user's own words and attachments, which tasks are over, and what has changed. */
function opening(conversation: Conversation, { through, text }: Summary, words: UserWords, files: string): UserPart[] {
  const goingOn = conversation.rounds[through]?.run;
  const said = [...words.inputs].flatMap(([number, parts]) => {
    const round = conversation.rounds[number - 1];
    if (!round || number > through) return [];
    // The rounds that follow show how this task ended.
    return round.run === goingOn ? parts.filter((part) => round.inputs.includes(part)) : parts;
  });
  const closing = [words.leftOut > 0 && compactionWords.messagesLeftOut, compactionWords.summary(text, files)];
  return [...said, ...words.notes, { type: "text", text: closing.filter(Boolean).join("\n") }];
}

/** Every changed file by name, as long as that fits. Past that, the fullest folders are given by their count. */
export function changedFiles({ calls }: Conversation, mostTokens: number): string {
  const paths = new Set<string>();
  for (const call of calls.values()) {
    const changes = mayHaveApplied(call) ? (call.intent?.plan?.changes ?? call.settlement?.changes ?? []) : [];
    for (const change of changes)
      if (!isFolderChange(change) && !change.path.startsWith(".git/")) paths.add(change.path);
  }
  const groups = new Map<string, string[]>();
  for (const path of paths) {
    const top = folderOf(path).split("/", 1)[0] || ".";
    if (!groups.get(top)?.push(path)) groups.set(top, [path]);
  }
  const listed = () => [...groups.values()].flat().join("\n");
  for (const [top, { length }] of [...groups].sort(([, a], [, b]) => b.length - a.length)) {
    if (estimateTokens(listed()) <= mostTokens || length === 1) break;
    groups.set(top, [compactionWords.manyFiles(top, length)]);
  }
  return ends(listed(), mostTokens * 4, compactionWords.shortened);
}
