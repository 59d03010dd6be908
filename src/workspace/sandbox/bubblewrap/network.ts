import fs from "node:fs";
import type { Environment } from "../../../core/environment.ts";
import type { HostAccess } from "../../network/dial.ts";
import type { ProxyOptions } from "../../network/proxy.ts";

export function proxyVariables(port: number, listsLoopback = false): Record<string, string> {
  const address = `http://127.0.0.1:${port}`;
  // These are the sandbox itself, for the servers that a job or a test suite starts.
  const own = listsLoopback ? "localhost" : "localhost,127.0.0.1,::1";
  return {
    ...Object.fromEntries(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map((name) => [name, address])),
    NO_PROXY: own,
    no_proxy: own,
    NODE_USE_ENV_PROXY: "1",
  };
}

/** Starts one sandbox's proxy, on `proxy.sock` in this folder. */
export async function openProxy(
  folder: string,
  access: HostAccess,
  env: Environment,
  onRefused?: ProxyOptions["onRefused"],
) {
  const { startProxy } = await import("../../network/proxy.ts");
  // A socket's path may be only 107 bytes long, so the folder is named by a descriptor.
  const handle = fs.openSync(folder, "r");
  try {
    const proxy = await startProxy({
      socketPath: `/proc/self/fd/${handle}/proxy.sock`,
      env,
      access,
      onRefused,
    });
    return async function close() {
      await proxy.close().finally(() => fs.closeSync(handle));
      return { connected: proxy.connected, refused: proxy.refused };
    };
  } catch (error) {
    fs.closeSync(handle);
    throw error;
  }
}
