import type { Environment } from "../../core/environment.ts";
import { ToolError } from "../../core/errors.ts";
import type { Boundaries } from "../../core/policy.ts";
import type { Tool, ToolContext } from "../../core/tool.ts";
import { fetchWords, webDescriptions } from "../../core/wording/web.ts";
import type { Network } from "../../workspace/network/network.ts";
import type { RequestOptions, WebRequest, WebResponse } from "./request.ts";

const LIMITS = { timeMs: 30_000, bytes: 5 * 1024 * 1024, conversionMs: 5000 };

/** What both web tools need to reach the network. */
export interface WebAccess {
  boundaries: Pick<Boundaries, "hostAccess">;
  /** For the search key, and the user's own HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
  env: Environment;
  network?: Network;
  limits?: Partial<typeof LIMITS>;
}

export const limitsOf = ({ limits }: WebAccess) => ({ ...LIMITS, ...limits });

export function usesNetwork(name: keyof typeof webDescriptions) {
  return {
    name,
    version: "1",
    description: webDescriptions[name],
    source: "local",
    risk: "network",
    feedback: "informative",
    parallelSafe: true,
    recovery: "repeat",
    outputPolicy: { maxChars: 20_000, modelSummary: "head_tail" },
    // Past the tools' own limits, which give a plain failure where the gate's would give `unknown` and a retry.
    timeoutMs: 60_000,
    body: [],
  } satisfies Partial<Tool>;
}

export type Send = (asked: WebRequest, standing: RequestOptions["standing"]) => Promise<WebResponse>;

/** Lets `work` send requests as the call's principal, under one deadline for them all. */
export async function withRequests<Result>(
  web: WebAccess,
  { signal, principal }: ToolContext,
  work: (send: Send) => Promise<Result>,
): Promise<Result> {
  // TLS and zlib cost start-up time that most runs never need.
  const { send } = await import("./request.ts");
  const { timeMs, bytes } = limitsOf(web);
  const stop = new AbortController();
  const cancel = () => stop.abort(new ToolError(fetchWords.stopped));
  const timer = setTimeout(() => stop.abort(new ToolError(fetchWords.timedOut(timeMs))), timeMs);
  signal.addEventListener("abort", cancel);
  if (signal.aborted) cancel();
  const options: RequestOptions = {
    access: (host, port) => web.boundaries.hostAccess(host, port, principal),
    env: web.env,
    network: web.network,
    signal: stop.signal,
    maxBytes: bytes,
  };
  try {
    const result = await work((asked, standing) => send(asked, { ...options, standing }));
    // A body that ends with its connection looks whole when the connection is cut.
    stop.signal.throwIfAborted();
    return result;
  } catch (error) {
    throw stop.signal.reason ?? error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", cancel);
  }
}

export function statusFailure(status: number, text: string): ToolError {
  return new ToolError(fetchWords.status(status, text), { transient: [429, 502, 503, 504].includes(status) });
}
