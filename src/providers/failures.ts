import { messageOf } from "../core/errors.ts";
import type { ModelFailure } from "../core/model.ts";
import { oneLine } from "../core/text.ts";
import { type Complaint, complaintIn, isOutOfCredit, isOverflow, withFutileStatus } from "./complaint.ts";
import { StreamFault } from "./format.ts";
import { perhapsRefused, refusalOf } from "./refused.ts";
import { AbnormalStop } from "./stop-reasons.ts";

export interface FailureContext {
  provider: string;
  url: URL;
  proxy: URL | undefined;
  model: string;
  /** Where the key came from, or would. */
  keySource: string;
  hasKey: boolean;
  secrets: string[];
}

const UNREACHABLE: Readonly<Record<string, string>> = {
  ECONNREFUSED: "the connection was refused",
  ENOTFOUND: "no such host",
  EAI_AGAIN: "its name could not be looked up",
  EHOSTUNREACH: "no route to the host",
  ENETUNREACH: "the network is unreachable",
  CONNECT_TIMEOUT: "the connection timed out",
};

/** Words each failure for the user: one line, the cause and then the remedy. */
export class Failures {
  /** Whose habits a complaint follows. */
  readonly source: string;
  private readonly host: string;
  /** Without the query, which may hold a key. */
  private readonly address: string;

  constructor(private readonly context: FailureContext) {
    this.host = context.url.host;
    this.source = `${context.provider} ${this.host} ${context.model}`;
    this.address = `${context.url.origin}${context.url.pathname}`;
  }

  /** `brief` says that the fault is unlikely to pass, and deserves only a quick second try. */
  ofConnection(error: unknown): ModelFailure & { brief: boolean } {
    const code = error instanceof Error && "code" in error ? String(error.code) : "";
    const { proxy } = this.context;
    const cause = `Cannot reach ${this.address}${proxy ? ` through the proxy ${proxy.host}` : ""}`;
    const said = UNREACHABLE[code] ?? this.clean(messageOf(error) || code);
    const fail = (kind: ModelFailure["kind"], remedy: string, why = said) => ({
      kind,
      message: `${cause}: ${why}. ${remedy}`,
      brief: code in UNREACHABLE || code === "PROXY_REFUSED",
    });
    if (code.includes("CERT_ALTNAME"))
      return fail("rejected", "Check the base URL.", "its certificate is for another host");
    if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
      return fail("rejected", "If you trust its issuer, name that certificate in NODE_EXTRA_CA_CERTS.");
    }
    if (/^(EPROTO|HPE_|ERR_SSL_WRONG)/.test(code)) {
      return fail("rejected", "Check the base URL's scheme and port.", "it speaks another protocol");
    }
    if (proxy) return fail("unavailable", "Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY.");
    return fail("unavailable", "Check the base URL and the network, and that the server is running.");
  }

  ofStatus(complaint: Complaint, retryable: boolean): ModelFailure {
    return this.diagnose(complaint, this.leadOf(complaint), retryable ? "unavailable" : "rejected");
  }

  ofProviderTool(kind: string): ModelFailure {
    const message = `The provider of "${this.context.model}" cannot run ${kind} for it. Turn that tool off, or use another model.`;
    return { kind: "rejected", message };
  }

  ofRedirect(status: number, location: string): ModelFailure {
    const where = this.clean(location.replace(/[?#].*/s, "")) || "another address";
    const message = `${this.address} redirects (${status}) to ${where}, and a key is never sent on. Set the base URL to the final address.`;
    return { kind: "rejected", message };
  }

  /** What the provider answered, without a remedy. */
  causeOf(complaint: Complaint): string {
    return this.quote(this.leadOf(complaint), complaint);
  }

  ofForeignBody(contentType: string | undefined): ModelFailure {
    const sent = this.clean(contentType?.split(";")[0] ?? "") || "an unlabelled body";
    const message = `${this.address} answered with ${sent}, which is not a model's response. Check the base URL: it often ends in /v1.`;
    return { kind: "rejected", message };
  }

  /** The response had begun. Without a fault, it simply ended too soon. */
  ofStream(fault: StreamFault | AbnormalStop | undefined, hadOutput: boolean): ModelFailure {
    if (fault instanceof AbnormalStop && !fault.mayPass) {
      const message = `The response from ${this.host} did not end normally: ${this.clean(fault.message)}. Try again, or use another model.`;
      return { kind: "rejected", message };
    }
    if (!(fault instanceof StreamFault && fault.body)) {
      const why = fault ? this.clean(fault.message) : "the connection ended before it had finished";
      const message = `The response from ${this.host} broke off: ${why}. Try again.`;
      // Gemini can disown reasoning by its finish reason, too.
      const isDisowned = fault instanceof AbnormalStop && /signature/i.test(fault.raw);
      return { kind: "interrupted", message, ...(isDisowned && { refused: { content: "reasoning" } }) };
    }
    const complaint = complaintIn(fault.body);
    const futile = withFutileStatus(complaint, hadOutput);
    return this.diagnose(futile ?? complaint, `${this.host} reported an error`, futile ? "rejected" : "interrupted");
  }

  ofEndlessContinuation(): ModelFailure {
    const message = `${this.host} keeps asking to continue one response, and never ends it. Try again, or use another model.`;
    return { kind: "rejected", message };
  }

  private diagnose(complaint: Complaint, lead: string, kind: ModelFailure["kind"]): ModelFailure {
    const cause = this.quote(lead, complaint);
    if (isOutOfCredit(complaint, this.source)) {
      return { kind: "rejected", message: `${cause} Add credit to the account, or use another key.` };
    }
    if (isOverflow(complaint)) {
      return { kind: "overflow", message: `${cause} Shorten the input, or use a model with a larger context window.` };
    }
    const failure = { kind, message: `${cause} ${this.remedy(complaint, kind)}` };
    return (kind !== "interrupted" && refusalOf(complaint, cause)) || perhapsRefused(failure, complaint);
  }

  private leadOf({ status }: Complaint): string {
    return `${this.host} ${status ? `answered ${status}` : "reported an error"}`;
  }

  private remedy({ status, message }: Complaint, kind: ModelFailure["kind"]): string {
    const { keySource, hasKey, model } = this.context;
    if (status === 407) return "Check the login in HTTP_PROXY.";
    // Google answers a wrong key with a 400.
    if (status === 401 || status === 403 || /API key (not valid|expired)/.test(message)) {
      if (!hasKey) return `Set ${keySource} to a key for this server.`;
      return `Check the key in ${keySource}${status === 403 ? `, and that it may use "${model}"` : ""}.`;
    }
    if (status === 404 || status === 405)
      return `Check the model name "${model}" and the base URL (asked: ${this.address}).`;
    if (kind !== "rejected") return status === 429 ? "Wait a little and try again." : "Try again later.";
    return /model/i.test(message) ? `Check the model name "${model}" and its settings.` : "Check the model's settings.";
  }

  private quote(lead: string, { message, codes }: Complaint): string {
    const said = this.clean(message || codes).replace(/[.。]$/, "");
    return said ? `${lead}: ${said}.` : `${lead}.`;
  }

  /** A server's words reach a terminal, and some servers echo the key. */
  private clean(text: string): string {
    const masked = this.context.secrets.reduce((rest, secret) => rest.replaceAll(secret, "[key]"), text);
    return oneLine(masked.replace(/[\p{Cc}\p{Cf}]/gu, " "), 300);
  }
}
