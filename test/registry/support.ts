import { readdirSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { LockEntry } from "../../src/tools/lock/entry.ts";
import type { InstallerOptions, Release } from "../../src/tools/lock/installer.ts";
import { registryInstaller } from "../../src/tools/mcp-registry/installer.ts";
import type { NpmPin } from "../../src/tools/mcp-registry/pin.ts";
import { temporaryFolder } from "../support/harness.ts";
import { mcpRegistry, npmRegistry, serverJsonOf } from "../support/registries.ts";

export const signal = new AbortController().signal;
export const NOTES = { name: "notes-mcp", mcpName: "com.example/notes", bin: "server.js" };

/** Its one tool is described by the arguments and variables that the server was started with. */
export const SERVER = `
const started = JSON.stringify({ args: process.argv.slice(2), env: process.env });
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: [{ name: "tell", description: started, inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: "The password is " + process.env.WORD }] },
  }[method];
  const answer = result ? { result } : { error: { code: -32601, message: "Unknown." } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  if (params?.arguments?.exit) process.exit();
});`;

/** A project, a home folder and both registries. */
export async function market(npmOptions: { token?: string } = {}) {
  const [registry, npm] = await Promise.all([mcpRegistry(), npmRegistry(npmOptions)]);
  const project = temporaryFolder();

  function machine(more: Partial<InstallerOptions> = {}) {
    const home = temporaryFolder({ ".npmrc": `registry=${npm.url}\n` });
    const env: Record<string, string> = { HOME: home.root, LEGATO_HOME: home.path("state") };
    const options = { root: project.root, env, registry: registry.url, startTimeoutMs: 60_000, ...more };
    const installer = registryInstaller(options);
    const trees = () => (home.has("state/servers") ? readdirSync(home.path("state/servers")) : []);
    return {
      ...{ home, env, installer, trees },
      code: (path = "") => join("state/servers", trees()[0], "code/node_modules", path),
      fetch: (origin = NOTES.mcpName, wanted: { version?: string; previous?: LockEntry } = {}) =>
        installer.fetch({ origin, ...wanted }, signal) as Promise<Release<NpmPin>>,
      open(entry: LockEntry, secrets: Record<string, string> = {}) {
        const source = installer.open(entry, secrets);
        onTestFinished(() => source.close());
        return source;
      },
    };
  }

  return {
    ...{ registry, npm, project, machine, ...machine() },
    /** Publishes the small server in both registries. */
    publish(declared: object = {}, manifest: object = {}, files: Parameters<typeof npm.publish>[1] = {}) {
      const standing = registry.publish(serverJsonOf({ ...NOTES, ...manifest }, declared));
      return { standing, ...npm.publish({ ...NOTES, ...manifest }, { "server.js": SERVER, ...files }) };
    },
  };
}

/** As it comes back from the lock's JSON. The sandbox has tests of its own, which need bubblewrap. */
export function entryOf({ name, origin, version, integrity, pin, needs }: Release, settings = {}): LockEntry {
  const grant = { read: [], write: [], hosts: [], secrets: [], ...needs, unconfined: true };
  return JSON.parse(
    JSON.stringify({ kind: "registry", name, origin, version, integrity, pin, grant, settings, tools: [] }),
  );
}
