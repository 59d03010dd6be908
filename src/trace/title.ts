import type { JournalRecord } from "../core/journal/records.ts";
import type { SessionInfo, Store } from "../core/store.ts";
import { isChild } from "../core/task-ids.ts";
import { oneLine } from "../core/text.ts";

const LONGEST_TITLE_CHARS = 120;

/** What a session is called wherever it is shown: its first prompt, or else who makes its calls. */
export function titleOf(session: string, from: { prompt?: string; origin?: string; agent?: string } = {}): string {
  const { prompt = "", origin, agent } = from;
  // A sub-agent's prompt starts with a line of Legato's own.
  const words = (isChild(session) ? prompt.slice(prompt.indexOf("\n") + 1) : prompt).trim();
  const caller = origin && `Calls from ${agent ?? (origin === "hook" ? "a hook" : "an agent")}`;
  return oneLine(words || caller || `Session ${session}`, LONGEST_TITLE_CHARS);
}

/** It is near the start, unless outside calls came first, so ever longer stretches are tried. */
export async function firstPromptOf(store: Store, info: SessionInfo): Promise<string | undefined> {
  for (
    let [afterSeq, throughSeq] = [0, 8];
    afterSeq < info.seq;
    [afterSeq, throughSeq] = [throughSeq, throughSeq * 4]
  ) {
    const [first] = await store.excerpt(info, { types: ["run.started"], afterSeq, throughSeq });
    if (first) return (first as JournalRecord<"run.started">).content.prompt;
  }
  return undefined;
}
