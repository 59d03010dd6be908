import * as v from "valibot";
import { LegatoError } from "../../core/errors.ts";
import type { RunError } from "../../core/journal/conversation-records.ts";
import { oneLine } from "../../core/text.ts";
import { Refusal } from "../refusal.ts";

const LARGEST_BODY_BYTES = 8 * 1024 * 1024;
const DEEPEST = 64;
/** Parsing is not interruptible, and many small values cost far more than one long one. */
const MOST_VALUES = 50_000;

export async function bodyOf(request: Request, mostValues = MOST_VALUES): Promise<unknown> {
  const tooLarge = new Refusal("too-large", "The body is over the limit of 8 MB.");
  if (Number(request.headers.get("content-length")) > LARGEST_BODY_BYTES) throw tooLarge;
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      size += chunk.length;
      if (size > LARGEST_BODY_BYTES) break;
      chunks.push(chunk);
    }
  } catch {
    throw new Refusal("bad-request", "The body broke off.");
  }
  if (size > LARGEST_BODY_BYTES) throw tooLarge;
  const bytes = Buffer.concat(chunks);
  checkShape(bytes, mostValues);
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return text.trim() === "" ? {} : JSON.parse(text);
  } catch (error) {
    const cause = error instanceof SyntaxError ? oneLine(error.message, 120) : "it is not UTF-8";
    throw new Refusal("bad-request", `The body is not JSON: ${cause}.`);
  }
}

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];

function checkShape(bytes: Uint8Array, mostValues: number): void {
  let [depth, values, inString] = [0, 0, false];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) inString = !inString;
    else if (inString) at += Number(byte === BACKSLASH);
    else if (byte === 0x5b || byte === 0x7b) [depth, values] = [depth + 1, values + 1];
    else if (byte === 0x5d || byte === 0x7d) depth--;
    else if (byte === COMMA) values++;
    if (depth > DEEPEST) throw new Refusal("bad-request", `The body is nested more than ${DEEPEST} deep.`);
    if (values > mostValues) throw new Refusal("too-large", `The body holds more than ${mostValues} values.`);
  }
}

export function checked<Value>(
  schema: v.GenericSchema<unknown, Value>,
  value: unknown,
  place: "body" | "query",
): Value {
  if (place === "body" && Array.isArray(value)) throw new Refusal("bad-request", "The body must be a JSON object.");
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const name = oneLine(v.getDotPath(issue) ?? `The ${place}`, 80);
  const isAboutAKey = issue.path?.at(-1)?.origin === "key";
  if (!isAboutAKey) throw new Refusal("bad-request", `${name}: ${oneLine(issue.message, 200)}.`);
  const known =
    Object.keys((schema as Partial<v.AnySchema & { entries: object }>).entries ?? {}).join(", ") || "nothing";
  const problem = issue.expected === "never" ? `is not known. The ${place} takes ${known}` : "is missing";
  throw new Refusal("bad-request", `${name} ${problem}.`);
}

const STATUSES: Record<LegatoError["code"], Refusal["code"]> = {
  usage: "bad-request",
  "missing-key": "not-configured",
  "unknown-session": "not-found",
  forbidden: "forbidden",
  "tools-missing": "not-configured",
  "session-busy": "session-busy",
  "session-erased": "erased",
  "not-waiting": "not-waiting",
  "own-call": "forbidden",
  "lease-lost": "session-busy",
  "rollback-failed": "conflict",
  "stale-preview": "stale-preview",
  stopped: "forbidden",
  "store-unavailable": "unavailable",
  "store-damaged": "store-damaged",
  "store-too-new": "unavailable",
};

/** These messages name the database or a machine, which are the operator's business. */
const FOR_CALLERS: Partial<Record<Refusal["code"], string>> = {
  "not-found": "There is no such session.",
  "session-busy": "The session is in use. Wait for its run to end, or cancel it.",
  erased: "The session has been erased. Its trace still says what happened, and when.",
  unavailable: "The database is unavailable. Try again shortly.",
  "store-damaged": "The journal is damaged. POST /v1/audit/verify says where.",
  internal: "Something broke. The server's log says what.",
};

/** Why a run could not go on. */
export function errorForCallers({ code, message }: RunError): RunError {
  const isOfTheStore = code.startsWith("store-");
  return { code, message: (isOfTheStore && FOR_CALLERS[STATUSES[code as LegatoError["code"]]]) || message };
}

export function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const code = error instanceof LegatoError ? STATUSES[error.code] : "internal";
  return new Refusal(code, FOR_CALLERS[code] ?? (error as Error).message, code === "unavailable" ? 2 : undefined);
}
