import type { Environment } from "../core/environment.ts";
import { proxyFor } from "./proxy.ts";

export interface ProxiedFetch {
  fetch(url: string | URL, init?: RequestInit): Promise<Response>;
  close(): Promise<void>;
}

/** `fetch` for one origin, through the proxy that the environment names for it. */
export function proxiedFetch(target: URL, env: Environment): ProxiedFetch {
  const proxy = proxyFor(target, env);
  if (!proxy) return { fetch, close: async () => {} };
  // Loaded only now, since few users have a proxy. Plain HTTP is relayed, as many proxies tunnel only to port 443.
  const opening = import("undici").then(({ fetch, ProxyAgent }) => ({
    fetch,
    dispatcher: new ProxyAgent({ uri: proxy.href, proxyTunnel: false }),
  }));
  return {
    async fetch(url, init) {
      const { fetch, dispatcher } = await opening;
      // Node's types for these are a copy of undici's.
      return (await fetch(url, { ...(init as object), dispatcher })) as unknown as Response;
    },
    close: async () => (await opening).dispatcher.destroy(),
  };
}
