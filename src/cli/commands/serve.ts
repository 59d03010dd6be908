import { once } from "node:events";
import { type Server, type ServerOptions, startServer } from "../../server/server.ts";
import { requirePackages } from "../../server/temporal/settings.ts";
import { type Host, interruptible, screensOf } from "../host.ts";
import { type NodeFlags, temporalOf, withNode } from "../server-node.ts";

interface ServeFlags extends NodeFlags {
  host: string;
  port: number;
}

export async function serve(host: Host, flags: ServeFlags): Promise<number> {
  const dispatcher = await dispatcherOf(host, flags);
  return withNode(host, flags, (options) =>
    interruptible(host, async (signal) => {
      const server = await startServer({ ...options, host: flags.host, port: flags.port, dispatcher });
      greet(
        host,
        flags,
        server,
        options.premises.defaults.layers.some(({ defaults }) => defaults.model),
      );
      options.log("info", "The server is listening.", { url: server.url });
      if (!signal.aborted) await once(signal, "abort");
      options.log("info", "The server is stopping.", { graceSeconds: flags.grace });
      await server.close(flags.grace * 1000);
      return 0;
    }),
  );
}

async function dispatcherOf(host: Host, { temporal, ...flags }: ServeFlags): Promise<ServerOptions["dispatcher"]> {
  if (!temporal) return undefined;
  const settings = temporalOf(host, { ...flags, temporal });
  requirePackages("serve --temporal", ["client"]);
  const { temporalDispatcher } = await import("../../server/temporal/dispatcher.ts");
  return (node) => temporalDispatcher(node, settings);
}

function greet(host: Host, flags: ServeFlags, { url, firstKey }: Server, hasModel: boolean): void {
  const { out } = screensOf(host);
  if (flags.json) {
    out.json({ url, key: firstKey?.key ?? null });
    return;
  }
  out.line(`Console: ${url}/`, "bold");
  out.line(`API:     ${url}/v1, described at ${url}/openapi.json`);
  out.line(`MCP:     ${url}/mcp`);
  if (firstKey) {
    out.line(`Admin key, shown only this once: ${firstKey.key}`, "bold");
    out.line(`To sign in with it, open ${url}/#key=${firstKey.key}`);
  } else out.line("If you need a key: legato keys create --user <name> --role admin");
  if (!hasModel)
    out.line("No default model is set. Give -m provider/model, or add tenants with `legato tenants add`.", "yellow");
}
