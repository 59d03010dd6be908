import { type JsonObject, parseObject } from "../core/json.ts";
import { numberOf, objectOf, objectsOf, stringOf } from "./fields.ts";

/** A provider's error, whatever shape it came in. */
export interface Complaint {
  status: number | undefined;
  /** The provider's type and code for it. */
  codes: string;
  message: string;
  /** Google asks for a wait in a field of the body, and OpenAI in the words of an error inside a stream. */
  waitMs?: number;
}

export function complaintInText(text: string, status: number): Complaint {
  // Gemini's compatible endpoint wraps its error in an array.
  const body = parseObject(text.trim().replace(/^\[([\s\S]*)\]$/, "$1"));
  if (body) return { ...complaintIn(body), status };
  const isPage = text.trimStart().startsWith("<");
  return { status, codes: "", message: isPage ? (/<title>([^<]*)/i.exec(text)?.[1] ?? "") : text };
}

export function complaintIn(body: JsonObject): Complaint {
  const error = { ...body, ...objectOf(body.error) };
  const said = stringOf(error.message) || stringOf(body.error) || stringOf(error.detail) || stringOf(error.msg);
  // OpenRouter keeps the upstream provider's own words apart.
  const upstream = stringOf(objectOf(error.metadata).raw);
  const invalidFields = objectsOf(error.detail ?? objectOf(error.message).detail).map(
    (one) => `${one.loc}: ${one.msg}`,
  );
  const delay = objectsOf(error.details).find((detail) => /^\d+(\.\d+)?s$/.test(stringOf(detail.retryDelay)));
  const wait = stringOf(delay?.retryDelay) || STATED_WAIT.exec(said)?.[1];
  return {
    ...(wait && { waitMs: millisecondsIn(wait) }),
    status: [error.status_code, error.code]
      .map(numberOf)
      .find((code) => code !== undefined && code >= 400 && code < 600),
    codes: [error.type, error.code].filter((code) => typeof code === "string" || typeof code === "number").join(" "),
    message: [said, upstream, ...invalidFields].filter(Boolean).join(": "),
  };
}

const STATED_WAIT = /(?:try again|retry) (?:in|after) ((?:\d+(?:\.\d+)? ?(?:ms|milli|m(?!o)|[hs]))+)/i;
const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, milli: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Such as `20ms`, `1.5s` or `1m30s`. Of a unit that is spelt out, only its start is given. */
function millisecondsIn(duration: string): number {
  const parts = [...duration.toLowerCase().matchAll(/([\d.]+) ?(ms|milli|[hms])/g)];
  return Math.ceil(parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0));
}

/** Alibaba words its limit on tokens a minute as OpenAI words an empty account. `source` names the model or its host. */
export function isMinuteQuota({ codes, message }: Complaint, source: string): boolean {
  const isAlibaba = /qwen|dashscope|aliyun|alibaba|allocated quota/i.test(`${source} ${message}`);
  return isAlibaba && /insufficient_quota|AllocationQuota/.test(codes) && !/\bfree\b|arrearage/i.test(message);
}

/** For an error inside a successful response, which has no status of its own. */
export function isRateLimit(complaint: Complaint, source: string): boolean {
  if (isOutOfCredit(complaint, source)) return false;
  return complaint.status === 429 || /rate_limit/.test(complaint.codes) || isMinuteQuota(complaint, source);
}

const INVALID = /invalid_(request|prompt)|authentication|permission|_policy|data_?inspection|data_residency|image/i;

/** The status that an error inside a response would have had, if it is one that asking again cannot mend. */
export function withFutileStatus(complaint: Complaint, hadOutput: boolean): Complaint | undefined {
  const { status, codes } = complaint;
  // Once the model has written something, the request cannot have been malformed. A filter can still object to it.
  if (codes.includes("tool_use_failed") || (hadOutput && !/invalid_prompt|_policy/.test(codes))) return undefined;
  if (status !== undefined && [400, 401, 403, 404, 422].includes(status)) return complaint;
  if (!INVALID.test(codes)) return undefined;
  return { ...complaint, status: /authentication/.test(codes) ? 401 : /permission/.test(codes) ? 403 : 400 };
}

const OUT_OF_CREDIT =
  /insufficient[_ ](quota|balance|credits)|exceeded_current_quota|credit balance is too low|billing_error|arrearage|余额不足/i;

export function isOutOfCredit(complaint: Complaint, source: string): boolean {
  const { status, codes, message } = complaint;
  return status === 402 || (OUT_OF_CREDIT.test(`${codes} ${message}`) && !isMinuteQuota(complaint, source));
}

// Providers share no code for this, so their wording is all there is to go on.
const TOO_LONG = [
  /context_length_exceeded|exceed_context_size|request_too_large/i,
  /(prompt|input) (is )?too long|prompt exceeds max length|range of input length/i,
  /maximum (context|prompt) length|exceeded model token limit|reduce the length of the messages/i,
  /exceeds? (the )?(model's )?(available |maximum )?context/i,
  /input token count.{0,40}exceeds/i,
];

export function isOverflow({ status, codes, message }: Complaint): boolean {
  return status === 413 || (status !== 429 && TOO_LONG.some((pattern) => pattern.test(`${codes} ${message}`)));
}

const OUTPUT_CEILINGS = [
  /max_tokens: \d+ > (\d+)/,
  /max_output_tokens.{0,80}?<=\W*(\d+)/s,
  /max_(?:completion_)?tokens.{0,80}?\[\s*1\s*,\s*(\d+)\s*\]/is,
  /max_(?:completion_)?tokens.{0,80}?(?:at most|less than or equal to|<=)\W*(\d+)/is,
];

/** The most output that the model ever allows, if that is what the provider is saying. */
export function outputCeilingIn({ message }: Complaint): number | undefined {
  return OUTPUT_CEILINGS.map((pattern) => Number(pattern.exec(message)?.[1])).find((tokens) => tokens > 0);
}

const WINDOW_SHARES = [
  /exceed context limit: (?<input>\d+) \+ \d+ > (?<window>\d+)/,
  /context length is (?<window>\d+) tokens.{0,80}?\((?<input>\d+) in the messages/s,
];
const LEAST_USEFUL_OUTPUT = 1024;

/** The room left for output, if the input fits the window and only the limit asked for does not. */
export function outputRoomIn({ message }: Complaint): number | undefined {
  const found = WINDOW_SHARES.map((pattern) => pattern.exec(message)?.groups).find(Boolean);
  const room = Number(found?.window) - Number(found?.input);
  return room >= LEAST_USEFUL_OUTPUT ? room : undefined;
}
