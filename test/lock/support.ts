import { expect } from "vitest";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";
import { mcpRegistry, npmRegistry, serverJsonOf } from "../support/registries.ts";

export const NOTES = "com.example/notes";

/** A stdio server with no dependencies. Each tool answers with its version and its `TOKEN`. */
export const serverCode = (version: string, tools: Record<string, string>) => `
  const tools = Object.entries(${JSON.stringify(tools)})
    .map(([name, description]) => ({ name, description, inputSchema: { type: "object" } }));
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const serverInfo = { name: "notes", version: "${version}" };
    const result = {
      initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
      "tools/list": { tools },
      "tools/call": { content: [{ type: "text", text: "notes ${version} has " + process.env.TOKEN }] },
    }[method];
    const answer = result ? { result } : { error: { code: -32601, message: "Method not found" } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  });`;

/** Both registries on loopback, and the settings that lead there. */
export async function registries() {
  const [registry, npm] = [await mcpRegistry(), await npmRegistry()];
  return {
    ...{ registry, npm, env: { npm_config_registry: npm.url }, flag: ["--registry", registry.url] },
    publish(version: string, tools: Record<string, string> = { find: "Finds." }, declared = {}, mcpName = NOTES) {
      const manifest = { name: mcpName.replace(/\W/g, "-"), version, mcpName, bin: "main.js" };
      registry.publish(serverJsonOf(manifest, declared));
      return npm.publish(manifest, { "main.js": serverCode(version, tools) });
    },
  };
}

export async function project(files = {}, replies = [], env = {}) {
  const cli = await cliHarness(replies, { files });
  const legato = (args: string[], more = {}) => cli.legato(args, { env: { ...env, ...more } });
  const tools = (...args: string[]) => legato(["tools", ...args]);
  const lock = () => (cli.has("legato.lock") ? cli.read("legato.lock") : undefined);
  return {
    ...{ ...cli, legato, tools, lock },
    entries: () => JSON.parse(lock()).entries,
    /** The variables of another user, who has a state folder of their own. */
    stranger() {
      const { root } = temporaryFolder();
      return { HOME: root, LEGATO_HOME: root };
    },
    /** Whether each tool that is not built in is held, and why. */
    async standing(more = {}) {
      const listed = (await legato(["tools", "list", "--json"], more)).last().tools;
      return Object.fromEntries(
        listed.flatMap(({ source, name, why }) => (source === "built-in" ? [] : [[name, why ?? "ok"]])),
      );
    },
    async refuses(args: string[], cause: string | RegExp) {
      const before = lock();
      const { code, stderr } = await tools(...args);
      expect([code, stderr.trimEnd().split("\n")]).toEqual([2, [expect.stringMatching(cause)]]);
      expect([lock(), cli.has("legato.lock.draft")]).toEqual([before, false]);
    },
  };
}
