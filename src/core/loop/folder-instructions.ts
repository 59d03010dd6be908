import { windowOf } from "../compaction/window.ts";
import type { RunContext } from "../conversation/context.ts";
import type { Conversation } from "../journal/conversation.ts";
import { estimateTokens } from "../tokens.ts";

/** They are never compacted away, so together they may take only part of the window. */
const SHARE_OF_WINDOW = 0.25;
const MOST_TOKENS = 32_000;

/**
 * Tells the model the instructions of the folders in which it has just worked, each once. They follow the history, as
 * the user's words do, so the cached prefix holds and compaction keeps them. The model reads them before the run ends.
 */
export function giveFolderInstructions(run: RunContext, paths = pathsOfLastRound(run.conversation)): void {
  const { journal, limits, signal, conversation } = run;
  const isOver = signal.aborted || (conversation.run?.rounds.length ?? 0) >= limits.maxRounds;
  if (isOver || paths.length === 0 || !run.folderInstructions) return;

  const spent = [...conversation.instructions.values()].reduce((sum, text) => sum + estimateTokens(text), 0);
  const roomTokens = Math.min(MOST_TOKENS, (windowOf(run) ?? Infinity) * SHARE_OF_WINDOW) - spent;
  const isKnown = (file: string) => conversation.instructions.has(file) || wasCreatedByModel(conversation, file);
  for (const { file, text } of run.folderInstructions({ paths, roomTokens, isKnown })) {
    journal.record({ type: "notice", facts: { kind: "instructions", file }, content: { text } });
  }
}

/** What a command changed does not count: one build can touch every package. */
function pathsOfLastRound({ round }: Conversation): string[] {
  return (round?.calls ?? []).flatMap(({ decision }) =>
    decision?.decision === "allow" && decision.phase !== "changes" ? decision.paths : [],
  );
}

/** The model's own words must not come back to it as the project's. */
function wasCreatedByModel({ calls }: Conversation, file: string): boolean {
  return [...calls.values()].some(
    ({ intent, overlay }) => !overlay && intent?.plan?.changes.some(({ path, before }) => path === file && !before),
  );
}
