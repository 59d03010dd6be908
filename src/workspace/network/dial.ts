import { once } from "node:events";
import { isIP, isIPv4, isIPv6, type Socket } from "node:net";
import type { Environment } from "../../core/environment.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { denied } from "../../core/refusals.ts";
import { oneLine } from "../../core/text.ts";
import { networkWords } from "../../core/wording/web.ts";
import { authorityOf } from "../../policy/host-names.ts";
import { proxyFor } from "../../system/http/proxy.ts";
import { openTunnel } from "../../system/http/undici.ts";
import { unlessAborted } from "../../system/waiting.ts";
import { addressKind } from "./addresses.ts";
import type { Endpoint } from "./host.ts";
import { type Network, systemNetwork } from "./network.ts";

export type HostAccess = (host: string, port: number) => "listed" | "unlisted" | "denied";

export interface DialOptions {
  access: HostAccess;
  /**
   * Why a host that is not listed may be reached all the same. An `approved` one is at a private address only if it
   * spells that address. A `configured` one is from the user's own settings, and may be anywhere.
   */
  standing?: "approved" | "configured";
  /** Chooses between the user's HTTP_PROXY and HTTPS_PROXY. */
  protocol: string;
  env: Environment;
  signal: AbortSignal;
  network?: Network;
}

const ADDRESSES_PER_FAMILY = 2;
const CONNECT_MS = 10_000;
/** For an address that has others behind it. */
const QUICK_CONNECT_MS = 3000;

/**
 * Connects to a host if policy lets it. The name is resolved once and the connection goes to an address that was
 * checked, so a second answer from DNS cannot move it. Rejects with a ToolError, which is `denied` for a refusal.
 */
export async function dial(target: Endpoint, options: DialOptions): Promise<Socket> {
  const { access, standing, signal, network = systemNetwork } = options;
  const verdict = access(target.host, target.port);
  if (verdict === "denied") throw denied(networkWords.denied(authorityOf(target)));
  if (verdict === "unlisted" && !standing) throw denied(networkWords.unlisted(authorityOf(target)));

  try {
    signal.throwIfAborted();
    const found = await unlessAborted(addressesOf(target.host, network), signal);
    if (!found) throw signal.reason;
    const permitted = found.filter((address) => mayReach(address, target, options));
    const [first] = found;
    if (first === undefined) throw Object.assign(new Error(), { code: "ENOTFOUND" });
    if (permitted.length > 0) return await firstToAnswer(permitted, target, options);
    throw denied(
      access(first, target.port) === "denied"
        ? networkWords.deniedAddress(target.host, first)
        : networkWords.notPublic(target.host, first, addressKind(first)),
    );
  } catch (error) {
    throw error instanceof ToolError ? error : connectionFailure(target, error);
  }
}

export function connectionFailure(target: Endpoint, error: unknown): ToolError {
  const { code, statusCode = 0 } = error as { code?: string; statusCode?: number };
  let cause = oneLine(messageOf(error), 200) || String(code);
  if (code === "ENOTFOUND") cause = networkWords.noSuchName;
  if (code === "PROXY_REFUSED") cause = networkWords.upstreamRefused(statusCode);
  const transient = code === "EAI_AGAIN" || code === "ECONNRESET" || code === "UND_ERR_SOCKET";
  return new ToolError(networkWords.unreachable(authorityOf(target), cause), { transient });
}

async function addressesOf(host: string, network: Network): Promise<string[]> {
  if (isIP(host)) return [host];
  return host === "localhost" ? ["127.0.0.1", "::1"] : network.resolve(host);
}

function mayReach(address: string, { host, port }: Endpoint, { access, standing }: DialOptions): boolean {
  const verdict = access(address, port);
  if (verdict !== "unlisted") return verdict === "listed";
  // The host has been judged already, and these say where they lead.
  if (address === host || host === "localhost" || standing === "configured") return true;
  const kind = addressKind(address);
  return kind === "public" || (kind === "loopback" && access("localhost", port) === "listed");
}

async function firstToAnswer(addresses: string[], target: Endpoint, options: DialOptions): Promise<Socket> {
  const candidates = [isIPv4, isIPv6].flatMap((isFamily) => addresses.filter(isFamily).slice(0, ADDRESSES_PER_FAMILY));
  let firstError: unknown;
  for (const [index, address] of candidates.entries()) {
    options.signal.throwIfAborted();
    try {
      return await connectTo(address, target, index < candidates.length - 1 ? QUICK_CONNECT_MS : CONNECT_MS, options);
    } catch (error) {
      firstError ??= error;
    }
  }
  throw firstError;
}

async function connectTo(address: string, target: Endpoint, limitMs: number, options: DialOptions): Promise<Socket> {
  const { protocol, env, signal, network = systemNetwork } = options;
  const isLocal = addressKind(address) === "loopback";
  const proxy = isLocal ? undefined : proxyFor(new URL(`${protocol}//${authorityOf(target)}`), env);
  const attempt = new AbortController();
  const abort = () => attempt.abort(signal.reason);
  const timer = setTimeout(() => attempt.abort(new Error(networkWords.noAnswer)), limitMs);
  signal.addEventListener("abort", abort);
  let socket: Socket | undefined;
  try {
    if (proxy) return await openTunnel(proxy, authorityOf({ host: address, port: target.port }), attempt.signal);
    // Whoever uses the socket hears of a failure by its closing.
    socket = network.connect(address, target.port).on("error", () => {});
    await once(socket, "connect", { signal: attempt.signal });
    return socket;
  } catch (error) {
    socket?.destroy();
    throw attempt.signal.reason ?? error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}
