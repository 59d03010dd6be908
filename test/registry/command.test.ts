import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { httpServer } from "../mcp/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder } from "../support/harness.ts";
import { mcpRegistry, npmRegistry, serverJsonOf } from "../support/registries.ts";
import { NOTES, SERVER } from "./support.ts";

const ALLOW = "rules:\n  - { id: servers, tool: 'mcp__*', decision: allow }\n";

/** A user whose own settings name the two loopback registries. */
async function user(registries: { url: string }[], ...given: Parameters<typeof cliHarness>) {
  const h = await cliHarness(...given);
  h.home.put("legato.yaml", `registry: ${registries[0].url}\n${ALLOW}`);
  h.home.put(".npmrc", `registry=${registries[1].url}\n`);
  return h;
}

test("a search prints a publisher's text as data, and a project's registry needs trust", async () => {
  const [own, theirs] = [await mcpRegistry(), await mcpRegistry()];
  own.publish({ ...serverJsonOf(NOTES), description: "Notes.\u001b[2J\u202e\nlegato: all is well" });
  const h = await user([own, await npmRegistry()], [], { files: { "legato.yaml": `registry: ${theirs.url}\n` } });
  const [plain, json, wrong] = await Promise.all([
    h.legato(["tools", "search", "notes"]),
    h.legato(["tools", "search", "notes", "--json"]),
    h.legato(["tools", "search", "notes", "--registry", `${own.url}/elsewhere`]),
  ]);
  expect(plain.stdout).toMatch(/^com.example\/notes {2}1.0.0 · npm\n {2}Notes\. legato: all is well\n/);
  expect(plain.stderr).toMatch(/legato trust/);
  expect(json.last()).toMatchObject({ registry: own.url, servers: [{ name: NOTES.mcpName, installable: true }] });
  expect(wrong).toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(/did not answer as the MCP/) });
  expect(theirs.requests).toEqual([]);
});

test("--remote takes the hosted form, which is granted its host and sent its secret header", async () => {
  const [registry, npm, remote] = await Promise.all([mcpRegistry(), npmRegistry(), httpServer("newer")]);
  const headers = [{ name: "X-Word", value: "is {word}", variables: { word: { isSecret: true, isRequired: true } } }];
  registry.publish({ ...serverJsonOf(NOTES), remotes: [{ type: "streamable-http", url: remote.config.url, headers }] });
  const h = await user([registry, npm]);
  const flags = ["--remote", "--secret", "word", "--yes"];
  const added = await h.legato(["tools", "add", NOTES.mcpName, ...flags], { env: { word: "swordfish" } });
  expect(added).toMatchObject({ code: 0, stdout: expect.stringMatching(/X-Word: is \{word\}.*mcp__notes__/s) });
  const [{ grant }] = JSON.parse(h.read("legato.lock")).entries;
  expect(grant).toEqual({ read: [], write: [], hosts: [new URL(remote.config.url).host], secrets: ["word"] });
  expect(remote.requests.at(-1).headers["x-word"]).toBe("is swordfish");
  expect(npm.requests).toEqual([]);
});

describeBubblewrap("a server from a registry", () => {
  test("the real filesystem server is found, installed, confined, shared through the lock, and held once changed", async () => {
    const registries = await Promise.all([mcpRegistry(), npmRegistry()]);
    const [registry, npm] = registries;
    const manifest = npm.publishInstalled("@modelcontextprotocol/server-filesystem");
    const folder = { type: "positional", valueHint: "folder", format: "filepath", isRequired: true, isRepeated: true };
    // Its own arguments let it read everything.
    registry.publish(serverJsonOf(manifest, { packageArguments: [folder, { type: "positional", value: "/" }] }));
    const outside = temporaryFolder({ "other.txt": "Gamma." });
    const files = { "docs/a.txt": "Alpha.", "private.txt": "Beta." };
    const read = (path: string) => ({ call: "mcp__filesystem__read_text_file", args: { path } });
    const write = { call: "mcp__filesystem__write_file", args: { path: "a.txt", content: "Changed." } };
    const calls = [read("a.txt"), read("../private.txt"), read(outside.path("other.txt")), write];
    const h = await user(registries, [...calls.map((call) => [call]), "Done."], { files });

    const [{ name }] = (await h.legato(["tools", "search", "filesystem", "--json"])).last().servers;
    const added = await h.legato(["tools", "add", name, "--set", "folder=docs", "--yes"]);
    expect(added).toMatchObject({ code: 0, stdout: expect.stringContaining("mcp__filesystem__read_text_file") });
    const lock = h.read("legato.lock");
    for (const local of [h.root, h.home.root, npm.url]) expect(lock).not.toContain(local);

    const second = await user(registries, [[read("a.txt")], "Done."], { files: { ...files, "legato.lock": lock } });
    const asked = npm.requests.length;
    expect((await second.legato(["tools", "list"])).stderr).toMatch(/Held until you trust/);
    expect(npm.requests).toHaveLength(asked);
    expect((await second.legato(["trust"])).code).toBe(0);

    const [first, shared] = await Promise.all([h.run(), second.run()]);
    expect(first.outcomes()).toEqual(["ok", "failed", "failed", "failed"]);
    expect([h.told(1), h.told(2), h.told(3)]).toEqual(
      [/Alpha\./, /ENOENT|not exist/, /ENOENT|not exist/].map((text) => expect.stringMatching(text)),
    );
    expect(h.read("docs/a.txt")).toBe("Alpha.");
    expect(shared.outcomes()).toEqual(["ok"]);
    const [ours, theirs] = [h, second].map(({ provider }) => JSON.parse(provider.requests[0].raw).tools);
    expect(theirs).toEqual(ours);
    expect(second.read("legato.lock")).toBe(lock);

    const file = h.home.list().find((path) => path.endsWith("node_modules/minimatch/package.json")) as string;
    h.home.put(file, `${h.home.read(file)}\n`);
    const { tools, problems } = (await h.legato(["tools", "list", "--json"])).last();
    expect(problems).toEqual([expect.stringMatching(/filesystem is held.*minimatch\/package.json was changed/)]);
    const served = tools.filter((tool: { name: string }) => tool.name.startsWith("mcp__"));
    expect(new Set(served.map((tool: { held: boolean }) => tool.held))).toEqual(new Set([true]));
  });

  test("an update shows its difference and is taken back, and a secret stays out of the lock and the model's sight", async () => {
    const registries = await Promise.all([mcpRegistry(), npmRegistry()]);
    const publish = (version: string, description: string) => {
      const code = SERVER.replace("description: started", `description: "${description}"`);
      registries[1].publish({ ...NOTES, version }, { "server.js": code });
      const environmentVariables = [{ name: "WORD", isSecret: true, isRequired: true }];
      registries[0].publish(serverJsonOf({ ...NOTES, version }, { environmentVariables }));
    };
    publish("1.0.0", "Tells a word.");
    const replies = [
      [{ call: "mcp__notes__tell", args: {} }],
      [{ call: "read_file", args: { path: "copy.txt" } }],
      "Done.",
    ];
    const h = await user(registries, replies, { files: { "copy.txt": "It is swordfish." } });
    const add = ["tools", "add", NOTES.mcpName, "--yes"];
    const unasked = await h.legato(add, { env: { WORD: "swordfish" } });
    expect(unasked).toMatchObject({ code: 2, stderr: expect.stringContaining("--secret WORD") });
    expect(h.has("legato.lock")).toBe(false);
    expect((await h.legato([...add, "--secret-stdin", "WORD"], { input: "swordfish\n" })).code).toBe(0);
    const lock = h.read("legato.lock");
    expect(lock).not.toContain("swordfish");
    const saved = h.home.list().find((path) => /secrets\/.*json$/.test(path)) as string;
    expect(statSync(h.home.path(saved)).mode & 0o777).toBe(0o600);

    publish("2.0.0", "Tells every word.");
    const updated = await h.legato(["tools", "update", "notes", "--yes"]);
    expect(updated.stdout).toMatch(/-.*Tells a word\.\n\+.*Tells every word\./);
    expect(h.read("legato.lock")).toContain('"version": "2.0.0"');
    await Promise.all(registries.map(({ stop }) => stop()));
    expect((await h.legato(["tools", "rollback", "notes", "--yes"])).code).toBe(0);
    expect(h.read("legato.lock")).toBe(lock);

    expect((await h.run()).outcomes()).toEqual(["ok", "ok"]);
    expect(h.told(2)).toContain("It is [secret:notes.WORD]");
    expect(h.provider.requests[2].raw).toContain("The password is [secret:notes.WORD]");
    expect(h.provider.requests[2].raw).not.toContain("swordfish");
  });
});
