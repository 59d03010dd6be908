import { LegatoError, messageOf } from "../../core/errors.ts";
import { serverSandboxWords } from "../../core/wording/server-sandbox.ts";
import { shellWord } from "../../system/shell-word.ts";
import { stateFolder } from "../../system/state-folder.ts";
import type { ToolSource } from "../define-tool.ts";
import type { LockEntry } from "../lock/entry.ts";
import type { InstallerOptions } from "../lock/installer.ts";
import { lazySource } from "../lock/lazy-source.ts";
import { withoutScheme } from "../lock/secrets.ts";
import { NotSent } from "../mcp/failures.ts";
import { type McpServer, mcpSource } from "../mcp/index.ts";
import { RegistryClient } from "./client.ts";
import { refusal } from "./download.ts";
import { httpServerOf, stdioServerOf } from "./launch.ts";
import { InstalledTree } from "./npm/tree.ts";
import { readPin } from "./pin.ts";

/** The tools of one locked server. The first `list` downloads what is missing, and each start checks the code. */
export function serverSource(entry: LockEntry, secrets: Record<string, string>, options: InstallerOptions): ToolSource {
  const { env, npmEnv = env, root, mcpTools, startTimeoutMs, policy, required = false } = options;
  const { name, origin, version, integrity } = entry;
  const masked = Object.fromEntries(
    Object.entries(secrets).map(([key, value]) => [`${name}.${key}`, withoutScheme(value)]),
  );
  // `--host` replaces the list, so the command repeats the hosts that it has.
  const hostRemedy = (host: string) => {
    const flags = [...entry.grant.hosts, host].map((one) => `--host ${shellWord(one)}`);
    return serverSandboxWords.grantHostWith([options.acceptCommand, ...flags].join(" "));
  };
  const connect = (server: McpServer, beforeStart?: () => Promise<void>) => {
    const given = { servers: { [name]: server }, tools: mcpTools, env, cwd: root, startTimeoutMs };
    return mcpSource(given, required, { beforeStart, masked, policy, hostRemedy });
  };

  async function open(closing: AbortSignal): Promise<ToolSource> {
    const pin = readPin(entry.pin);
    const registry = new RegistryClient({ env, url: pin.registry, setting: options.registrySetting });
    const refuseIfDeleted = () => {
      const reason = registry.deleted.reasonFor(origin, version);
      if (reason) throw refusal(`${reason} Replace it with \`legato tools update ${name}\`, or remove it.`);
    };
    refuseIfDeleted();
    if (pin.type === "remote") return connect(httpServerOf(entry, pin, secrets));

    const tree = new InstalledTree(stateFolder(env), pin.packages);
    if (!tree.exists) {
      // The lock is enough to install from, so a registry that cannot be asked does not stop it.
      await registry.version(origin, version, closing).catch(() => {});
      refuseIfDeleted();
      await (await import("./npm/package.ts")).installPinned(tree, npmEnv, closing);
    }
    tree.markInUse();
    await tree.verify(integrity);
    let isFirstStart = true;
    return connect(stdioServerOf(entry, pin, { secrets, code: tree.code, place: options }), async () => {
      // A server that has exited is started again, perhaps days after that check.
      if (!isFirstStart) await tree.verify(integrity).catch((error) => Promise.reject(new NotSent(messageOf(error))));
      isFirstStart = false;
    });
  }

  return lazySource(required, (closing) =>
    open(closing).catch((error) => {
      throw new LegatoError("usage", `The MCP server ${name} is held. ${messageOf(error)}`);
    }),
  );
}
