import { createHmac, timingSafeEqual } from "node:crypto";
import { LegatoError, ToolError } from "../core/errors.ts";
import { type Callbacks, JOB_LIMITS } from "../core/job.ts";
import { refuseUnknownKeys } from "../core/known-keys.ts";
import { jobWords } from "../core/wording/jobs.ts";

const SHORTEST_SECRET = 32;
/** `Secrets` masks whatever has this form, wherever it turns up. */
const TOKEN = /^lgcb_([\w-]{1,1000})\.([\w-]{43})$/;

export interface CallbackOptions {
  /** Where other systems reach the route that calls `runtime.jobs.receive`. Each job adds `/<token>`. */
  url: string;
  /** Signs the tokens. At least 32 characters, and the same in every process. */
  secret: string;
}

/** `ignored`: it is genuine, but a repeat or too late. `invalid`: it is forged or altered, or its session is gone. */
export type CallbackVerdict = "accepted" | "ignored" | "invalid" | "too-large" | "too-many";

/** Why this cannot be the start of a callback URL, if it cannot. */
export function baseUrlProblem(url: unknown): string | undefined {
  const isPlain = typeof url === "string" && URL.canParse(url) && /^https?:\/\/[^?#@\s]+$/i.test(url);
  return isPlain ? undefined : "must be an http or https URL with no query, fragment or password";
}

export function callbacksOf(options: CallbackOptions | undefined): Callbacks | undefined {
  if (options === undefined) return undefined;
  refuseUnknownKeys("callbacks", options, { url: true, secret: true });
  const { url, secret } = options ?? {};
  const problem = baseUrlProblem(url);
  if (problem) throw new LegatoError("usage", `callbacks.url ${problem}.`);
  if (typeof secret !== "string" || secret.length < SHORTEST_SECRET) {
    const remedy = "Make one with `openssl rand -base64 32`.";
    throw new LegatoError("usage", `callbacks.secret must have at least ${SHORTEST_SECRET} characters. ${remedy}`);
  }
  return signedCallbacks({ url, key: () => secret, remedy: "" });
}

/** Without a `url`, the tokens that were given out earlier are still good, and `remedy` says how to get one. */
export function signedCallbacks(signer: { url?: string; key(): string | Buffer; remedy: string }): Callbacks {
  const sign = (payload: string) =>
    createHmac("sha256", signer.key()).update(`legato callback ${payload}`).digest("base64url");
  return {
    urlFor({ tenant, session, identity, call }) {
      if (signer.url === undefined) throw new ToolError(jobWords.noCallbackUrl(signer.remedy));
      const payload = Buffer.from(JSON.stringify([tenant, session, identity, call])).toString("base64url");
      return `${signer.url.replace(/\/$/, "")}/lgcb_${payload}.${sign(payload)}`;
    },
    claimOf(token) {
      const [, payload, signature] = TOKEN.exec(token) ?? [];
      if (!payload || !signature || !timingSafeEqual(Buffer.from(signature), Buffer.from(sign(payload))))
        return undefined;
      const [tenant, session, identity, call] = JSON.parse(Buffer.from(payload, "base64url").toString());
      return { tenant, session, identity, call };
    },
  };
}

export function tokenOf(request: Request): string {
  return new URL(request.url).pathname.split("/").at(-1) ?? "";
}

/** Nothing, as soon as it is past the limit. */
export async function callbackBody({ body }: Request): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    bytes += chunk.length;
    if (bytes > JOB_LIMITS.callbackBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

const ANSWERS: Record<CallbackVerdict, [status: number, error?: { code: string; message: string }]> = {
  accepted: [202],
  // A success, so that a sender which retries stops.
  ignored: [200],
  invalid: [401, { code: "unauthorized", message: "This is not the callback URL of any job." }],
  "too-large": [413, { code: "too-large", message: `A callback may have up to ${JOB_LIMITS.callbackBytes} bytes.` }],
  "too-many": [429, { code: "rate-limited", message: `A job takes up to ${JOB_LIMITS.callbacksPerJob} callbacks.` }],
};

export function callbackResponse(verdict: CallbackVerdict): Response {
  const [status, error] = ANSWERS[verdict];
  return Response.json(error ? { error } : { ok: true }, { status });
}
