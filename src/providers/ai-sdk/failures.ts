import { isObject } from "../../core/json.ts";
import type { ModelFailure } from "../../core/model.ts";
import { oneLine } from "../../core/text.ts";
import {
  type Complaint,
  complaintIn,
  complaintInText,
  isOutOfCredit,
  isOverflow,
  isRateLimit,
  withFutileStatus,
} from "../complaint.ts";
import { numberOf, objectOf, stringOf } from "../fields.ts";
import { perhapsRefused, refusalOf } from "../refused.ts";
import { isRetryable, requestedWaitMs, type Setback, withWait } from "../retry.ts";
import { AbnormalStop } from "../stop-reasons.ts";

const NETWORK_FAULT = /fetch failed|cannot connect|ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|terminated|other side closed/i;

/** Why `doStream` gave no stream. */
export function setbackOf(error: unknown, model: string, nowMs: number): Setback {
  const complaint = complaintOf(error);
  const { status } = complaint;
  const { isRetryable: advice, responseHeaders } = objectOf(error);
  if (status === undefined || status < 400) {
    const isOutage = advice === true || NETWORK_FAULT.test(`${complaint.message} ${causeOf(error)}`);
    if (!isOutage) return { failure: diagnose(complaint, model, `${model} could not be asked`, "rejected") };
    const message = `${quote(`Cannot reach ${model}`, complaint)} Check the base URL and the network.`;
    return { failure: { kind: "unavailable", message }, maxRetries: 1 };
  }
  const headers = Object.fromEntries(
    Object.entries(objectOf(responseHeaders)).map(([name, value]) => [name.toLowerCase(), stringOf(value)]),
  );
  const lead = `${model} answered ${status}`;
  const failure = diagnose(complaint, model, lead, isRetryable(status, headers) ? "unavailable" : "rejected");
  if (failure.kind !== "unavailable") return { failure, complaint };
  return withWait({ failure, complaint }, requestedWaitMs(headers, nowMs) ?? complaint.waitMs, quote(lead, complaint));
}

/** The response had begun. */
export function streamSetbackOf(error: unknown, model: string, hadOutput: boolean): Setback {
  const given = complaintOf(error);
  const complaint = { ...given, message: given.message || given.codes || "it ended before it had finished" };
  if (error instanceof AbnormalStop && !error.mayPass) {
    const cause = quote(`The response from ${model} did not end normally`, complaint);
    return { failure: { kind: "rejected", message: `${cause} Try again, or use another model.` } };
  }
  const lead = `The response from ${model} broke off`;
  const futile = withFutileStatus(complaint, hadOutput);
  const failure = diagnose(futile ?? complaint, model, lead, futile ? "rejected" : "interrupted");
  if (!isRateLimit(complaint, model)) return { failure };
  return withWait({ failure, complaint }, complaint.waitMs, quote(lead, complaint));
}

/** The SDK throws errors of its own, and passes on a provider's error as it came: an object, or only a string. */
function complaintOf(error: unknown): Complaint {
  if (!isObject(error)) return { status: undefined, codes: "", message: stringOf(error) };
  const fields = objectOf(error);
  const own = complaintIn({ ...fields, message: stringOf(fields.message) });
  const status = numberOf(fields.statusCode) ?? own.status;
  const sent = complaintInText(stringOf(fields.responseBody), status ?? 0);
  return {
    status,
    codes: sent.codes || own.codes,
    message: sent.message || own.message,
    waitMs: sent.waitMs ?? own.waitMs,
  };
}

function causeOf(error: unknown): string {
  const { code, message } = objectOf(objectOf(error).cause);
  return `${stringOf(code)} ${stringOf(message)}`;
}

function diagnose(complaint: Complaint, model: string, lead: string, kind: ModelFailure["kind"]): ModelFailure {
  const cause = quote(lead, complaint);
  if (isOutOfCredit(complaint, model)) return { kind: "rejected", message: `${cause} Add credit to the account.` };
  if (isOverflow(complaint)) {
    return { kind: "overflow", message: `${cause} Shorten the input, or use a model with a larger context window.` };
  }
  // The server's words are left out, since they may repeat a key that the bridge cannot recognise.
  if (complaint.status === 401) return { kind, message: `${lead}. Check the provider's key or credentials.` };
  const message = `${cause} ${kind === "rejected" ? "Check the model's name and settings." : "Try again."}`;
  return (kind !== "interrupted" && refusalOf(complaint, cause)) || perhapsRefused({ kind, message }, complaint);
}

/** A server's words reach a terminal. The bridge never sees the key, so it masks whatever looks like one. */
function quote(lead: string, { message, codes }: Complaint): string {
  const line = oneLine((message || codes).slice(0, 2000).replace(/[\p{Cc}\p{Cf}]/gu, " "), 2000);
  const masked = line.replace(/\b(?:sk-|AIza|gsk_|xai-)[\w-]{8,}|\b[A-Za-z\d]{32,}/g, "[key]");
  const said = oneLine(masked, 300).replace(/[.。]$/, "");
  return said ? `${lead}: ${said}.` : `${lead}.`;
}
