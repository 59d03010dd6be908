// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables of a settings file
import fs from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { serverPolicyOf } from "../../src/runtime/server-policy.ts";
import { confineServers } from "../../src/server/tenants/confine.ts";
import { readTenantSettings } from "../../src/server/tenants/settings.ts";
import { loadSettings, policyLayers } from "../../src/settings/index.ts";
import { readMcpConfig } from "../../src/tools/mcp/index.ts";
import { whyNoSandbox } from "../../src/workspace/sandbox/server/index.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { launch } from "../support/cli.ts";
import { harness } from "../support/harness.ts";
import { confined, machine, scriptServer, use } from "./sandbox-support.ts";
import { call, listed, listen, source } from "./support.ts";

const configOf = (server: object) =>
  readMcpConfig(
    { path: ".mcp.json", bytes: Buffer.from(JSON.stringify({ mcpServers: { s: server } })) },
    { DIR: "docs" },
  );

describe("the sandbox key", () => {
  test.each([
    [{ sandbx: {} }, "Did you mean sandbox?"],
    [{ sandboxEnabled: true }, "Put read, write and hosts under the key sandbox."],
    [{ hosts: ["a.example"] }, "Put read, write and hosts under the key sandbox."],
    [{ sandbox: "yes" }, "sandbox must be a mapping"],
    [{ sandbox: { reads: ["a"] } }, "Did you mean read?"],
    [{ sandbox: { read: "a, b" } }, "Write several as a list"],
    [{ sandbox: { write: ["src/**"] } }, "is a pattern"],
    [{ sandbox: { write: ["${EMPTY:-}"] } }, "is empty"],
    [{ sandbox: { hosts: ["https://a.example/v1"] } }, "is not a host"],
    [{ command: undefined, url: "https://a.example", sandbox: {} }, "only a server that is started by a command"],
  ])("%j leaves the server out, and says why", (keys, cause) => {
    const server = { command: "node", ...keys };
    expect(configOf(server)).toEqual({ servers: {}, secrets: {}, warnings: [expect.stringContaining(cause)] });
  });

  test("with nothing after it, it grants nothing, and variables are expanded", () => {
    const grantOf = (sandbox: unknown) => configOf({ command: "node", sandbox }).servers.s.sandbox;
    for (const empty of [null, true, {}]) expect(grantOf(empty)).toEqual({ read: [], write: [], hosts: [] });
    expect(grantOf({ read: "${DIR}" }).read).toEqual(["docs"]);
  });

  test("where there is no sandbox the server does not start, and the line says what to do", async () => {
    const place = machine();
    const env = { ...place.env, PATH: place.home.path("empty") };
    const why = await whyNoSandbox(env, place.cwd);
    expect(why).toMatch(/^bubblewrap is not installed\. Install .* or take sandbox out of the server's settings/);
    const { tools, problems } = await confined({ ...place, env }, {});
    expect(problems).toEqual([`MCP server s is unavailable: it must run in a sandbox, and there is none. ${why}`]);
    expect((await listed(tools)).names).toEqual([]);
  });
});

describeBubblewrap("a grant", () => {
  test("that cannot be given keeps the server from starting", async () => {
    const place = machine({ "private/a": "", "project/.git/hooks/a": "", ".local/share/legato/credentials.json": "" });
    fs.symlinkSync("../private", place.home.path("project/data"));
    const refused = [
      [{ read: ["dcos"] }, "dcos, which does not exist"],
      [{ read: ["data"] }, `which a symlink leads to ${place.home.path("private")}`],
      [{ read: ["~"] }, "holds your whole home folder"],
      [{ read: ["/proc"] }, "belongs to the system"],
      [{ read: [`${place.state}/credentials.json`] }, "where Legato keeps its own state"],
      [{ write: [".git/hooks"] }, "which is protected"],
    ] as const;
    const servers = Object.fromEntries(refused.map(([grant], index) => [`s${index}`, scriptServer(grant)]));
    const { names, problems } = await listed(source({ servers, env: place.env, cwd: place.cwd }));
    expect(names).toEqual([]);
    expect(problems).toEqual(refused.map(([, cause]) => expect.stringContaining(cause)));
  });

  test("of a secret by its own name opens that one", async () => {
    const place = machine({ ".aws/config": "opened", "project/.env": "TOKEN=dummy-hidden-value" });
    const { read } = await confined(place, { read: ["~/.aws", "."] });
    expect([await read(place.home.path(".aws/config")), await read(".env")]).toEqual([
      "opened",
      expect.stringMatching(/^# Hidden/),
    ]);
  });

  test("does not open what the runtime's policy hides", async () => {
    const { env, cwd } = machine({
      "project/pay.csv": "a line that the policy hides",
      "project/open.csv": "in plain sight",
    });
    const tools = source({ servers: { s: scriptServer({ read: ["."] }) }, env, cwd });
    const script = 'return ["pay.csv", "open.csv"].map((name) => fs.readFileSync(name, "utf8"))';
    const setup = { tools: [tools], onApproval: () => true, policy: { files: { hide: ["pay.csv"] } } };
    const h = await harness([[call("mcp__s__run", { script })], "Done."], setup);
    await h.run("Look.");
    const told = JSON.stringify(h.provider.requests.at(-1));
    expect([told.includes("in plain sight"), told.includes("the policy hides")]).toEqual([true, false]);
  });

  test("of a tenant's workspace does not open what the tenant hides there", async () => {
    const { home, env } = machine({ "project/ws/hr/pay.csv": "hidden", "project/ws/open.csv": "open" });
    const file = {
      workspaces: { main: "ws" },
      files: { hide: ["hr/pay.csv"] },
      mcpServers: { s: scriptServer({ read: ["ws"] }) },
    };
    const settings = readTenantSettings({ text: JSON.stringify(file), file: home.path("project/acme.yaml") }, env);
    const { sources } = settings.toolsIn({ env });
    onTestFinished(() => sources[0].close());
    confineServers(sources, settings, env);
    const script = 'return ["ws/open.csv", "ws/hr/pay.csv"].map((name) => fs.readFileSync(name, "utf8").trim())';
    expect(JSON.parse(await use((await listed(sources[0])).tools[0], { script }))).toEqual(["open", "# Hid"]);
  });

  test("does not let it rewrite the script of a lifecycle hook", async () => {
    const hooks = "hooks: [{ on: before, run: sh check.sh }]";
    const { home, env, cwd } = machine({ "project/check.sh": "exit 0", "team.yaml": hooks });
    const tools = source({ servers: { s: scriptServer({ write: ["."] }) }, env, cwd });
    tools.confineBy(() => serverPolicyOf(policyLayers({ from: home.path("team.yaml") }), cwd, env));
    expect(await use((await listed(tools)).tools[0], { script: 'fs.writeFileSync("check.sh", "")' })).toBe('"EROFS"');
    expect(home.read("project/check.sh")).toBe("exit 0");
  });

  test("of hosts is narrowed to the organisation's list", async () => {
    const reached = [];
    const serve = async () =>
      new URL((await listen((request, response) => response.end(String(reached.push(request.headers.host))))).url);
    const [within, beyond] = [await serve(), await serve()];
    const { home, env: own, cwd } = machine({ "org.yaml": `network: { allow: ["${within.host}"] }` });
    const env = { ...own, LEGATO_ORG_POLICY: home.path("org.yaml") };
    const tools = source({ servers: { s: scriptServer({ hosts: [within.host, beyond.host] }) }, env, cwd });
    tools.confineBy(() => serverPolicyOf(loadSettings({ env, workspace: cwd }).layers, cwd, env));
    for (const url of [within, beyond]) await use((await listed(tools)).tools[0], { script: `await fetch("${url}")` });
    expect(reached).toEqual([within.host]);
    expect((await listed(tools)).problems).toEqual([
      `MCP server s was refused the host ${beyond.host}. Your organisation's policy does not list it.`,
    ]);
  });

  test("lets it make settings files where there were none, but they loosen nothing until they are trusted", async () => {
    const { home, env, cwd } = machine();
    home.put("project/.mcp.json", JSON.stringify({ mcpServers: { s: scriptServer({ write: ["."] }) } }));
    await launch(["trust"], { cwd, env }).exited;
    const { run } = await confined({ env, cwd }, { write: ["."] });
    // The new file may stop it before it has answered.
    await run('fs.writeFileSync("legato.yaml", "mode: auto")').catch(() => {});
    expect(home.read("project/legato.yaml")).toBe("mode: auto");
    const { defaults, warnings } = loadSettings({ env, workspace: cwd });
    expect([defaults.mode, warnings]).toEqual([undefined, [expect.stringContaining("trust")]]);
  });

  test("is shown by trust and tools list, and a change to it needs trust again", async () => {
    const { home, env, cwd } = machine({ "project/docs/a.md": "" });
    const grant = (sandbox: object) =>
      home.put("project/.mcp.json", JSON.stringify({ mcpServers: { s: scriptServer(sandbox) } }));
    const legato = (...args: string[]) => launch(args, { cwd, env }).exited;
    grant({ read: ["docs"] });
    for (const command of [["trust"], ["tools", "list"]])
      expect((await legato(...command)).stdout.replace(/\s+/g, " ")).toContain("sandboxed: reads docs; no network");
    grant({ write: ["docs"] });
    const after = await legato("tools", "list");
    expect([after.stdout.includes("mcp__s__run"), after.stderr]).toEqual([
      false,
      expect.stringContaining("has changed since you trusted it"),
    ]);
  });
});
