import { chmodSync } from "node:fs";
import { expect, test } from "vitest";
import { mcpSignIn } from "../../src/index.ts";
import { call, installed } from "../mcp/support.ts";
import { eventually, gate } from "../server/support.ts";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";
import { mcpRegistry } from "../support/registries.ts";
import { protectedServer } from "./support.ts";

async function setUp(replies = []) {
  const [crm, cli] = [await protectedServer(), await cliHarness(replies)];
  cli.put("servers.json", JSON.stringify({ mcpServers: { crm: { url: crm.url } } }));
  // Stands in for a browser, and notes the arguments that it is started with.
  cli.home.put("browser", `#!/bin/sh\nprintf '%s\\n' "$@" > "${cli.path("opened")}"\n`);
  chmodSync(cli.home.path("browser"), 0o755);
  const [config, env] = [["--mcp-config", "servers.json"], { BROWSER: cli.home.path("browser") }];
  async function waiting(args: string[]) {
    const started = cli.start(args, { env, input: null });
    await eventually(() => expect(started.output.stderr).toContain("Paste that address"));
    return { ...started, page: /http\S+/.exec(started.output.stderr.split("on this page")[1])[0] };
  }
  return { crm, cli, config, env, waiting };
}

test("a run opens no browser; login does, two processes then share one refresh, and logout ends it", async () => {
  const { crm, cli, config, env, waiting } = await setUp(["No tools.", [call("mcp__crm__leak")], "Done."]);
  const run = () => cli.legato(["run", ...cli.model, ...config, "--policy", "allow.yaml", "Go."], { env });
  cli.put("allow.yaml", 'rules: [{ id: "crm", tool: "mcp__crm__*", decision: allow }]');
  expect((await run()).stderr).toContain(
    `it needs a sign-in. Run \`legato tools login crm --mcp-config ${cli.path("servers.json")}\``,
  );
  expect(cli.has("opened")).toBe(false);

  const login = await waiting(["tools", "login", "crm", ...config]);
  await eventually(() => expect(cli.read("opened")).toBe(`${login.page}\n`));
  const back = await crm.consent(login.page, "ada");
  expect((await fetch(`${back.origin}/callback?code=a&state=other`)).status).toBe(404);
  expect(await (await fetch(back)).text()).toContain("go back to the terminal");
  expect(await login.exited).toMatchObject({ code: 0, stdout: expect.stringContaining("Signed in to crm") });

  await crm.expire();
  const before = crm.refused.length;
  crm.state.beforeToken = () => eventually(() => expect(crm.refused.length).toBe(before + 2));
  const both = [run(), cli.legato(["tools", "list", ...config])];
  const [ran, listing] = await Promise.all(both);
  expect([crm.calls, crm.grants]).toEqual([["ada leak"], ["authorization_code", "refresh_token"]]);
  expect(listing.stdout).toContain("mcp__crm__whoami");

  expect((await cli.legato(["tools", "logout", "crm", ...config])).stdout).toBe("Signed out of crm.\n");
  const stored = cli.home.list().filter((name) => /^legato\.db|^oauth\//.test(name));
  const seen = [ran.stdout, ran.stderr, cli.told(2), ...stored.map(cli.home.read)].join();
  expect(seen).toContain("[secret:oauth]");
  for (const token of crm.tokens) expect(seen).not.toContain(token);
});

test("on a machine without a browser, the address that the browser ended on is pasted", async () => {
  const { crm, cli, config, waiting } = await setUp();
  const login = await waiting(["tools", "login", "crm", "--no-browser", "--json", ...config]);
  login.child.stdin.write(`what?\r\n  ${await crm.consent(login.page, "ada")} \r\n`);
  const { code, stderr, last } = await login.exited;
  expect([code, last().signedIn, cli.has("opened")]).toEqual([0, true, false]);
  expect(stderr).toContain("Paste the whole address");
});

test("adding a registry's remote signs in to list its tools, and removing it signs out", async () => {
  const { crm, cli, waiting } = await setUp();
  const registry = await mcpRegistry();
  registry.publish({ name: "com.example/crm", remotes: [{ type: "streamable-http", url: crm.url }] });
  const add = await waiting(["tools", "add", "com.example/crm", "--registry", registry.url, "--yes"]);
  await fetch(await crm.consent(add.page, "ada"));
  expect(await add.exited).toMatchObject({ code: 0, stdout: expect.stringContaining("mcp__crm__whoami") });
  for (const token of crm.tokens) expect(cli.read("legato.lock")).not.toContain(token);

  const login = await waiting(["tools", "login", "crm"]);
  login.child.kill("SIGINT");
  expect((await login.exited).stderr).toContain("Cancelled");
  expect(await crm.liveRefreshTokens()).toBe(1);

  // A second project shares the sign-in, whether or not its lock is trusted.
  for (const isTrusted of [false, true]) {
    const other = ["-C", temporaryFolder({ "legato.lock": cli.read("legato.lock") }).root];
    if (isTrusted) await cli.legato(["trust", ...other]);
    expect((await cli.legato(["tools", "remove", "crm", ...other])).code).toBe(0);
    expect(await crm.liveRefreshTokens()).toBe(1);
  }
  await cli.legato(["tools", "remove", "crm"]);
  expect(await crm.liveRefreshTokens()).toBe(0);
});

test.each(["auto", "none"])(
  "with the sandbox %s, no tool shows the model or the journal a token's file",
  async (sandbox) => {
    const replies = [];
    const { crm, cli, config } = await setUp(() => replies.shift() ?? "Done.");
    const files = { command: process.execPath, args: [installed("server-filesystem"), cli.home.root] };
    cli.put("servers.json", JSON.stringify({ mcpServers: { files } }));
    cli.put("allow.yaml", 'rules: [{ id: "files", tool: "mcp__files__*", decision: allow }]');
    const signIn = mcpSignIn("crm", { servers: { crm: { url: crm.url } }, env: { LEGATO_HOME: cli.home.root } });
    const back = await crm.consent(await signIn.begin("http://127.0.0.1/callback"), "ada");
    const path = cli.home.path(cli.home.list().find((name) => /^oauth\/.*json$/.test(name)));
    const reads = [
      call("read_file", { path }),
      call("run_command", { command: `cat ${path}` }),
      call("mcp__files__read_text_file", { path }),
    ];
    // The tokens come only once the run has begun, as those of a refresh do.
    const signedIn = gate();
    replies.push(["Reading.", signedIn, reads[0]], [reads[1]], [reads[2]]);
    const flags = ["--json", "--mode", "auto", "--sandbox", sandbox, "--policy", "allow.yaml"];
    const running = cli.legato(["run", ...cli.model, ...config, ...flags, "Go."]);
    await eventually(() => expect(cli.provider.requests).toHaveLength(1));
    await signIn.finish(back.search);
    signedIn.open();

    const { stdout, events } = await running;
    const outputs = events().flatMap(({ type, output }) => (type === "call.settled" ? output : []));
    const masked = expect.stringContaining('"refreshToken":"[secret:oauth]"');
    const ofCommand = sandbox === "none" ? masked : expect.stringContaining("No such file");
    expect(outputs).toEqual([expect.stringContaining("belongs to the runtime"), ofCommand, masked]);
    const journal = cli.home.list().filter((name) => name.startsWith("legato.db"));
    expect(crm.tokens).toHaveLength(2);
    for (const token of crm.tokens)
      expect([stdout, cli.told(3), ...journal.map(cli.home.read)].join()).not.toContain(token);
  },
);
