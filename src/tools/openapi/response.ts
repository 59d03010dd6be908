import { nestsTooDeep } from "../../core/arguments.ts";
import { ToolError } from "../../core/errors.ts";
import { type Json, parseJson } from "../../core/json.ts";
import type { Secrets } from "../../core/secrets.ts";
import { oneLine } from "../../core/text.ts";
import type { ToolResult } from "../../core/tool.ts";
import { openApiWords } from "../../core/wording/openapi.ts";
import { fetchWords } from "../../core/wording/web.ts";
import { decodePage, mediaType } from "../web/page-text.ts";
import type { WebResponse } from "../web/request.ts";
import { OPENAPI_LIMITS } from "./limits.ts";
import { isJsonType } from "./operation.ts";

/** What a model needs for its next call. Others may hold a session's cookie. */
const SHOWN_HEADERS = /^(location|link|etag|(x-)?(total|next)-[a-z-]+)$/;
/** A number with more digits than JavaScript keeps. Text within a string may match too, which does no harm. */
const LONG_NUMBER = /(^|[:,[])\s*-?[\d.]{16}/;
/** The gate's retries are over by then. */
const LONGEST_WAIT_S = 5;

interface Call {
  isRead: boolean;
  /** The credentials that were sent, which a server may echo. */
  secrets: Secrets;
  /** The schemes that could have been used, if none was. */
  lacking: string[];
}

/** Gives `{ status, headers?, body? }` for a success, and throws for any other answer. */
export async function resultOf(response: WebResponse, call: Call): Promise<ToolResult> {
  const { status, location, cut, bytes } = response;
  const body = await bodyOf(response, call.secrets);
  // 303 is how a server says that a write is done, and where its result is.
  const isSuccess = status < 300 || status === 304 || (status === 303 && !call.isRead);
  if (!isSuccess) throw failureOf(response, typeof body === "string" ? body : JSON.stringify(body), call);

  const headers = Object.entries({ ...response.headers, ...(location && { location }) }).flatMap(
    ([name, value = ""]) => (SHOWN_HEADERS.test(name) ? [[name, call.secrets.mask(value)]] : []),
  );
  const output = {
    status,
    ...(headers.length > 0 && { headers: Object.fromEntries(headers) }),
    ...(cut && { note: fetchWords.cut(bytes.length) }),
    ...(body !== "" && { body }),
  };
  return { output, summary: `HTTP ${status}` };
}

/** JSON becomes a value, unless that would change it. */
async function bodyOf({ bytes, headers }: WebResponse, secrets: Secrets): Promise<Json> {
  if (bytes.length === 0) return "";
  const type = headers["content-type"] ?? "";
  const text = isJsonType(type) ? new TextDecoder().decode(bytes) : (await decodePage(bytes, type))?.text;
  if (text === undefined) return openApiWords.binary(oneLine(secrets.mask(mediaType(type)), 100), bytes.length);
  const value = parseJson(text);
  if (value === undefined || nestsTooDeep(value)) return secrets.mask(text);
  // An optional escape, such as \u002B for +, would hide a secret from the mask.
  const plain = text.replace(/\\(u.{4}|.)/g, (written) => JSON.stringify(JSON.parse(`"${written}"`)).slice(1, -1));
  const masked = secrets.mask(plain);
  return LONG_NUMBER.test(masked) ? masked : (parseJson(masked) ?? masked);
}

function failureOf({ status, location, headers }: WebResponse, text: string, { isRead, secrets, lacking }: Call) {
  const wait = headers["retry-after"];
  const message = [
    location === undefined
      ? fetchWords.status(status, oneLine(text, OPENAPI_LIMITS.errorChars))
      : openApiWords.notFollowed(status, oneLine(secrets.mask(location), OPENAPI_LIMITS.errorChars)),
    wait && openApiWords.retryAfter(oneLine(secrets.mask(wait), 40)),
    (status === 401 || status === 403) && lacking.length > 0 && openApiWords.noCredentials(lacking),
  ];
  // A server that broke down, or a gateway that lost it, does not say how far the write got. Nor does a 302.
  const isInDoubt = status === 302 || (status >= 500 && status !== 501 && status !== 503);
  return new ToolError(message.filter(Boolean).join("\n"), {
    outcome: isInDoubt && !isRead ? "unknown" : "failed",
    transient: [429, 502, 503, 504].includes(status) && (wait === undefined || Number(wait) <= LONGEST_WAIT_S),
  });
}
