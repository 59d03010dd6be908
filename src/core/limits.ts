import { LegatoError } from "./errors.ts";
import { suggestion } from "./suggestion.ts";

export interface Limits {
  /** Model requests in one run. */
  maxRounds: number;
  /** Input and output together, for the whole run. */
  maxTokens?: number;
  /** In US dollars, for the whole run. The model must have a price. */
  maxCost?: number;
  /** Rounds in a row that fail and change nothing. */
  maxFailedRounds: number;
  /** Rounds in a row that only repeat earlier calls with the same results. */
  maxRepeats: number;
  /** Further requests in a row after a response breaks off or falls silent. */
  maxReconnects: number;
  /** The longest silence from the provider. */
  idleTimeoutMs: number;
  /** One call's body, or a native call's arguments. */
  maxBodyBytes: number;
  /** One response. The default is some two million tokens, which is several times what any model may write. */
  maxResponseChars: number;
  maxCallsPerRound: number;
  /** What the model may write behind a slow call whose result could still be a surprise. */
  maxTokensAhead: number;
  /** Per response. When absent, the most that the model allows. */
  maxOutputTokens?: number;
  /** Input and output together. When absent, the model's own, if that is known. */
  contextWindow?: number;
  /** Past this, tool definitions are deferred. When absent, a tenth of the window and at most 10,000. */
  maxToolTokens?: number;
}

const defaults: Limits = {
  maxRounds: 200,
  maxFailedRounds: 5,
  maxRepeats: 5,
  maxReconnects: 2,
  idleTimeoutMs: 300_000,
  maxBodyBytes: 32 * 1024 * 1024,
  maxResponseChars: 8 * 1024 * 1024,
  maxCallsPerRound: 20_000,
  maxTokensAhead: 2000,
};

/** The longest delay that a timer takes; a longer one would fire at once. */
export const LARGEST_LIMIT = 2 ** 31 - 1;

export function resolveLimits(given: Partial<Limits> = {}): Limits {
  const limits = { ...defaults };
  const names = [...Object.keys(defaults), "maxTokens", "maxCost", "maxOutputTokens", "contextWindow", "maxToolTokens"];
  for (const [name, value] of Object.entries(given)) {
    if (!names.includes(name)) throw new LegatoError("usage", `There is no limit ${name}. ${suggestion(name, names)}`);
    if (value === undefined) continue;
    const least = name === "maxReconnects" ? 0 : 1;
    if (name === "maxCost") {
      if (!Number.isFinite(value) || value < 0)
        throw new LegatoError("usage", `maxCost must be an amount in dollars, such as 2.5, not ${value}.`);
    } else if (!Number.isInteger(value) || value < least || value > LARGEST_LIMIT) {
      throw new LegatoError("usage", `${name} must be a whole number from ${least} to ${LARGEST_LIMIT}, not ${value}.`);
    }
    limits[name as keyof Limits] = value;
  }
  return { ...limits, maxResponseChars: given.maxResponseChars ?? defaultResponseChars(given) };
}

/** Far more than a token is ever long, on average. */
const MOST_CHARS_PER_TOKEN = 32;
const LEAST_RESPONSE_CHARS = 1024 * 1024;

/** It follows a stated output limit, since not every provider keeps to that, and leaves room for a stated body. */
function defaultResponseChars({ maxOutputTokens = Infinity, maxBodyBytes = 0 }: Partial<Limits>): number {
  const forOutput = Math.min(maxOutputTokens * MOST_CHARS_PER_TOKEN, defaults.maxResponseChars);
  return Math.min(LARGEST_LIMIT, Math.max(LEAST_RESPONSE_CHARS, forOutput, 4 * maxBodyBytes));
}
