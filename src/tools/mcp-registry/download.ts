import { setTimeout as sleep } from "node:timers/promises";
import type { Environment } from "../../core/environment.ts";
import { LegatoError, messageOf } from "../../core/errors.ts";
import { isObject } from "../../core/json.ts";
import { byteSize } from "../../core/wording/files.ts";
import { proxiedFetch } from "../../system/http/undici.ts";
import { printable } from "../mcp/printable.ts";

const RETRY_DELAYS_MS = [300, 1500];

/** The request failed on its way, and so may succeed next time. */
class Unreachable extends LegatoError {}

export interface Download {
  /** Who is asked, as the subject of a sentence. */
  label: string;
  env: Environment;
  /** The certificate authorities to trust, in place of the usual ones. */
  ca?: string;
  headers: Record<string, string>;
  /** `fetch` drops the Authorization header when it follows a redirect to another origin. */
  redirect: "manual" | "follow";
  mostBytes: number;
  /** How long it may send nothing, and how long it may take in all. */
  idleMs: number;
  totalMs: number;
}

/** The body is read only if the status is 200: an error page may quote the token that was sent. */
export async function download(
  url: URL,
  how: Download,
  signal: AbortSignal,
): Promise<{ status: number; body: Buffer }> {
  const { label, headers, redirect, mostBytes } = how;
  const route = proxiedFetch(url, how.env, how.ca);
  const stop = new AbortController();
  const timerFor = (ms: number) =>
    setTimeout(() => stop.abort(refusal(`${label} did not answer within ${ms / 1000} s. Try again later.`)), ms);
  const [idle, total] = [timerFor(how.idleMs), timerFor(how.totalMs)];
  try {
    const response = await route.fetch(url, { headers, redirect, signal: AbortSignal.any([signal, stop.signal]) });
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of (response.status === 200 && response.body) || []) {
      idle.refresh();
      size += chunk.length;
      if (size > mostBytes)
        throw refusal(`${label} sent more than ${byteSize(mostBytes)} at once. Tell whoever runs it.`);
      chunks.push(chunk);
    }
    return { status: response.status, body: Buffer.concat(chunks) };
  } catch (error) {
    if (signal.aborted) throw new LegatoError("stopped", "The download was interrupted, so nothing has changed.");
    if (error instanceof LegatoError) throw error;
    if (stop.signal.aborted) throw stop.signal.reason;
    const cause = causeOf(error);
    if (/CERT|UNABLE_TO_VERIFY/.test(cause))
      throw refusal(
        `${label} has a certificate that is not trusted (${cause}). Name its authority in NODE_EXTRA_CA_CERTS.`,
      );
    const line = `${label} cannot be reached (${cause}). Check its address, and your network.`;
    throw new Unreachable("usage", printable(line, 700));
  } finally {
    clearTimeout(idle);
    clearTimeout(total);
    stop.abort();
    await route.close();
  }
}

/** An install takes hundreds of requests, so one passing failure must not end it. */
export async function downloadWithRetries(url: URL, how: Download, signal: AbortSignal) {
  for (const delayMs of RETRY_DELAYS_MS) {
    const answer = await download(url, how, signal).catch((error) =>
      error instanceof Unreachable ? undefined : Promise.reject(error),
    );
    if (answer && answer.status < 500 && ![408, 429].includes(answer.status)) return answer;
    // After Ctrl-C the next download fails at once, and says so.
    await sleep(delayMs, undefined, { signal }).catch(() => {});
  }
  return download(url, how, signal);
}

/** Much of what these lines quote is a publisher's text. */
export function refusal(message: string): LegatoError {
  return new LegatoError("usage", printable(message, 700));
}

/** The error's own message could quote a header. */
function causeOf(error: unknown): string {
  const cause = isObject(error) ? error.cause : undefined;
  return isObject(cause) ? String(cause.code ?? messageOf(cause)) : "the request could not be made";
}
