import { once } from "node:events";
import fs from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { parseDestination } from "../../../policy/hosts.ts";
import { realPath } from "../../../system/paths.ts";
import { type ProcessGroup, startGroup } from "../../../system/process-group.ts";
import { trustedPath } from "../host-paths.ts";
import { quoted, runtimeSettings } from "../sandbox-runtime.ts";
import { toolchainPaths } from "../toolchains.ts";
import type { Covers } from "./covers.ts";
import { downloadVariables } from "./downloads.ts";
import { nodeProxyScript } from "./node-proxy.ts";
import type { ServerPlan, ServerRequest } from "./plan.ts";

/** The launcher sets these inside, to name its own proxy. */
const proxyNames = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

/** Starts a server through sandbox-runtime's command-line `program`, for macOS. `folder` is empty and private. */
export async function startInSandboxRuntime(
  program: string,
  { grant, cwd, policy }: ServerRequest,
  { setup, reach, installed, toolchainSetup, commandLine, variables, downloads }: ServerPlan,
  { survey, history, frozen }: Covers,
  folder: string,
): Promise<ProcessGroup> {
  const [own, support] = [join(folder, "own"), join(folder, "support")];
  for (const made of [own, support]) fs.mkdirSync(made);
  const write = (name: string, text: string) => {
    fs.writeFileSync(join(support, name), text);
    return join(support, name);
  };
  const preload = `--require ${JSON.stringify(write("proxy.cjs", nodeProxyScript))}`;
  const network = { NODE_USE_ENV_PROXY: "1", NODE_OPTIONS: `${preload} ${variables.NODE_OPTIONS ?? ""}` };
  // The server's variables are set inside, since NODE_OPTIONS or PATH could make the launcher run other code.
  const pairs = Object.entries({
    HOME: own,
    TMPDIR: own,
    ...(downloads && downloadVariables(downloads)),
    ...variables,
    ...network,
  }).map((pair) => quoted(pair.join("=")));
  const proxy = proxyNames.map((name) => `${name}="$${name}"`);
  const script = write(
    "server.sh",
    `exec /usr/bin/env -i ${[...pairs, ...proxy, ...commandLine.map(quoted)].join(" ")}\n`,
  );
  const writable = [own, ...(downloads ? [downloads] : [])];
  const { rgPath } = await import("@vscode/ripgrep");
  const settings = runtimeSettings(setup, dirname(dirname(folder)), rgPath, {
    read: [
      ...reach.trees,
      ...installed,
      ...writable,
      support,
      dirname(dirname(program)),
      ...toolchainPaths(toolchainSetup).map(realPath),
    ],
    write: [...reach.writable(), ...writable],
    hosts: (grant.hosts ?? []).filter((pattern) => {
      const { host, port } = parseDestination(pattern);
      const isDenied = policy.boundaries.hostAccess(host, port ?? 443, {}) === "denied";
      return !isDenied && !policy.isBeyondOrganisation?.({ host, port });
    }),
    hidden: [...survey.hidden, ...history.covered.map((path) => reach.pathOf(path))],
    frozen,
  });
  const args = ["--settings", write("settings.json", JSON.stringify(settings)), "-c", `/bin/bash ${quoted(script)}`];
  const env = { PATH: trustedPath(toolchainSetup).join(delimiter), HOME: support };
  // Few programs can start in a folder that they may not read.
  const group = startGroup(process.execPath, [program, ...args], reach.holds(realPath(cwd)) ? cwd : own, env);
  await once(group.leader, "spawn");
  return group;
}
