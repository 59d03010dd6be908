import { isIP } from "node:net";
import type { FetchLike } from "@modelcontextprotocol/client";
import type { Environment } from "../../../core/environment.ts";
import { messageOf, ToolError } from "../../../core/errors.ts";
import { oauthCauses } from "../../../core/wording/oauth.ts";
import { isLoopback } from "../../../system/http/proxy.ts";
import { addressKind } from "../../../workspace/network/addresses.ts";
import { send } from "../../web/request.ts";
import { addressOf } from "../../web/url.ts";

const LARGEST_BYTES = 256 * 1024;
const WITHOUT_BODY = [204, 205, 304];

export interface Reach {
  env: Environment;
  /** URLs from the user's own settings, whose origins may be anywhere. */
  configured: string[];
  allowsLoopback: boolean;
  signal: AbortSignal;
}

/**
 * `fetch` for the URLs that a remote server names, which must not lead into our own network. The address is checked
 * after DNS and then pinned. The SDK follows redirects only within an origin, and each hop comes through here again.
 */
export function guardedFetch({ env, configured, allowsLoopback, signal }: Reach): FetchLike {
  const origins = configured.map((url) => new URL(url).origin);
  const access = (host: string) => {
    if (isLoopback(host)) return allowsLoopback ? "listed" : "denied";
    return isIP(host) && addressKind(host) !== "public" ? "denied" : "unlisted";
  };
  return async (url, init) => {
    try {
      const address = addressOf(String(url));
      const { status, headers, bytes, cut } = await send(
        { ...address, headers: Object.fromEntries(new Headers(init?.headers)), body: init?.body?.toString() },
        {
          ...{ env, signal, maxBytes: LARGEST_BYTES },
          ...(origins.includes(address.url.origin)
            ? { standing: "configured", access: () => "unlisted" }
            : { standing: "approved", access }),
        },
      );
      if (cut) throw new Error(oauthCauses.tooLarge(LARGEST_BYTES));
      return new Response(WITHOUT_BODY.includes(status) ? null : new Uint8Array(bytes), {
        status,
        headers: headers.location ? { location: headers.location } : {},
      });
    } catch (error) {
      const isRefused = error instanceof ToolError && error.outcome === "denied";
      const cause = signal.aborted ? oauthCauses.slow : messageOf(error);
      // As `fetch` does. The SDK takes any other error for a missing document, and looks elsewhere.
      throw new TypeError(isRefused ? oauthCauses.privateAddress(new URL(url).origin) : cause);
    }
  };
}
