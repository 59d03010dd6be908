import type { Model } from "../core/model.ts";
import { grouped } from "../core/text.ts";

/** As of December 2026. The first match counts. */
const WINDOWS: readonly (readonly [RegExp, number])[] = [
  [/^claude-(fable-5|(opus|sonnet|haiku)-5|(opus|sonnet)-4[-.][6-8]\b)/, 1_000_000],
  [/^claude-(3|(opus|sonnet|haiku)-4)/, 200_000],
  [/^gpt-4\.1/, 1_047_576],
  [/^gpt-(4o|5[\d.]*-chat)/, 128_000],
  // Their windows are larger, but input past this is refused by some and costs more on the others.
  [/^gpt-[56]/, 272_000],
  [/^o[34]\b/, 200_000],
  [/^gemini-.*(image|tts|audio|live)/, 0],
  [/^gemini-(2\.[05]|[34]|(flash|flash-lite|pro)-latest)/, 1_048_576],
  [/^deepseek-(flash|v4)/, 1_000_000],
  [/^glm-5\.[2-4](?!v)/, 1_000_000],
  [/^glm-(4\.[67]|5(\.1)?)(-|$)/, 200_000],
  [/^qwen3\.8-(max|flash)/, 1_000_000],
  [/^kimi-k3/, 1_048_576],
  [/^kimi-k2\.[5-7]/, 262_144],
];

/** A gateway's prefix, as in `anthropic/claude-…`, is ignored. */
export function knownContextWindow(model: string): number | undefined {
  const name = model.slice(model.lastIndexOf("/") + 1).toLowerCase();
  return WINDOWS.find(([pattern]) => pattern.test(name))?.[1] || undefined;
}

/** Below this, a coding task spends most of its requests on summaries. */
const LEAST_ROOMY_WINDOW = 16_000;

/** For a window that the user's own server has reported, and that the user can raise. */
export function smallWindowNotices({ id, contextWindow = Infinity, refreshContextWindow }: Model): string[] {
  if (!refreshContextWindow || contextWindow >= LEAST_ROOMY_WINDOW) return [];
  const remedy = "With Ollama, start it with OLLAMA_CONTEXT_LENGTH=32768 or more.";
  return [`The server gives ${id} a window of only ${grouped(contextWindow)} tokens. ${remedy}`];
}
