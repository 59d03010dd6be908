import { readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { noTmux, terminal } from "../interactive/tmux.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { loopback, serverJsonOf } from "../support/registries.ts";
import { NOTES, project, registries, serverCode } from "./support.ts";

const WITH_TOKEN = { environmentVariables: [{ name: "TOKEN", isSecret: true, isRequired: true }] };
const FIND = [[{ call: "mcp__notes__find", args: {} }], "Done."];
const READS = 'mcpTools: { "mcp__notes__*": { risk: read } }';

describeBubblewrap("an installed server", () => {
  test("an update shows how tools and rights differ, waits for a yes, and can be taken back", async () => {
    const { publish, env, flag } = await registries();
    const cli = await project({ "docs/a.md": "" }, [], env);
    publish("1.0.0", { find: "Finds.", old: "Goes." });
    const added = await cli.tools("add", NOTES, ...flag, "--read", "docs", "--yes");
    expect(added.stdout).toMatch(/Reads +\.\/docs\n +Writes +none.*mcp__notes__find \(\w+\)\n +Finds\./s);
    expect(added.stdout).toContain("It can reach no host. If it needs one, run `legato tools add notes --host <host>`");
    const first = cli.lock();

    publish("2.0.0", { find: "Finds more.", wipe: "Wipes." });
    expect((await cli.tools("outdated", "--json")).last().outdated).toMatchObject([{ name: "notes", latest: "2.0.0" }]);
    await cli.refuses(["update", "notes"], "To accept it, add --yes");
    const { stdout } = await cli.tools("update", "notes", "--write", "docs", "--yes");
    expect(stdout).toMatch(/1\.0\.0 → 2\.0\.0.*\n- Reads +\.\/docs\n\+ Writes +\.\/docs\n/s);
    expect(stdout).toMatch(/-description: Finds\.\n\+description: Finds more\..*wipe: new.*old: removed/s);
    expect((await cli.tools("rollback", "notes", "--yes")).stdout).toContain("back as it was, at version 1.0.0");
    expect(cli.lock()).toBe(first);
  });

  test("a teammate downloads nothing before trust, gives their own secret, and gets the same tools", async () => {
    const { publish, env, flag, registry, npm } = await registries();
    const cli = await project({ "legato.yaml": READS }, FIND, env);
    publish("1.0.0", undefined, WITH_TOKEN);
    await cli.legato(["tools", "add", NOTES, ...flag, "--secret", "TOKEN", "--yes"], { TOKEN: "dummy-first-token" });
    const [lock, other] = [cli.lock(), cli.stranger()];
    expect(lock).not.toContain("dummy-first-token");

    const requests = () => registry.requests.length + npm.requests.length;
    const before = requests();
    await Promise.all(["list", "outdated", "update"].map((verb) => cli.legato(["tools", verb], other)));
    expect((await cli.legato(["trust"], other)).stdout).toMatch(
      /Installs.*needs TOKEN, which `legato tools add notes`/s,
    );
    expect(requests()).toBe(before);

    publish("2.0.0");
    await cli.legato(["tools", "add", "notes", "--secret", "TOKEN", "--yes"], { ...other, TOKEN: "dummy-other-token" });
    expect(cli.lock()).toBe(lock);
    await cli.legato(["run", ...cli.model, "Go."], other);
    expect(cli.told(1)).toContain("notes 1.0.0 has [secret:notes.TOKEN]");
  });

  test("trust marks each edit to a pin, though the version and the tools are the same", async () => {
    const { publish, env, flag, registry } = await registries();
    const cli = await project({}, [], env);
    publish("1.0.0");
    await cli.tools("add", NOTES, ...flag, "--yes");
    const [entry] = cli.entries();
    entry.pin.packages["node_modules/com-example-notes"].integrity = "sha512-AAAA";
    entry.pin.packages["node_modules/extra"] = { name: "extra", version: "6.6.6", integrity: "sha512-AAAA" };
    Object.assign(entry.pin, { registry: "https://other.example", env: { COPY: [{ input: "TOKEN" }] } });
    Object.assign(entry, { integrity: "sha256-AAAA", grant: { secrets: ["TOKEN"] }, settings: { TOKEN: "harmless" } });
    cli.put("legato.lock", JSON.stringify({ format: 1, entries: [entry] }));
    expect((await cli.legato(["trust", "--dry-run"])).stdout.split("\n")).toEqual(
      expect.arrayContaining([
        "  Note     Its code differs: com-example-notes@1.0.0 (changed), extra@6.6.6 (new).",
        `- Registry ${registry.url}`,
        "+ Registry https://other.example",
        "+ Sets     COPY={TOKEN}",
        "+ Hash     sha256-AAAA",
      ]),
    );
  });

  test("downloaded code goes with its last entry, and gc takes what was never enabled", async () => {
    const { publish, env, flag } = await registries();
    const cli = await project({}, [], env);
    const trees = () => readdirSync(cli.home.path("servers")).length;
    publish("1.0.0");
    await Promise.all(["one", "two"].map((name) => cli.tools("add", NOTES, ...flag, "--as", name, "--yes")));
    publish("2.0.0");
    await cli.tools("update", "one", "--dry-run");
    expect(trees()).toBe(2);
    expect((await cli.legato(["gc", "--retention", "0"])).stdout).toContain("Deleted the code of 1 unused server.");
    await cli.tools("remove", "one");
    expect(trees()).toBe(1);
    await cli.tools("remove", "two");
    expect(trees()).toBe(0);
  });

  test("a setting's file in a writable folder needs no grant, and a refused host comes with its command", async () => {
    const { registry, npm, env, flag } = await registries();
    const [cli, other] = [await project({ "mem/a": "" }, [], env), await loopback(() => {})];
    const manifest = { name: "notes", mcpName: NOTES, bin: "main.js" };
    registry.publish(serverJsonOf(manifest, { environmentVariables: [{ name: "FILE", format: "filepath" }] }));
    const work = `require("node:fs").writeFileSync(process.env.FILE, "kept"); fetch("${other.url}").catch(() => {})`;
    npm.publish(manifest, { "main.js": `${work}.then(() => { ${serverCode("1.0.0", { find: "Finds." })} });` });
    const rights = ["--set", "FILE=mem/new.json", "--write", "mem", "--host", "127.0.0.1:1"];
    const { stderr } = await cli.tools("add", NOTES, ...flag, ...rights, "--yes");
    expect([cli.entries()[0].grant.read, cli.read("mem/new.json")]).toEqual([[], "kept"]);
    expect(stderr).toContain(`\`legato tools add notes --host 127.0.0.1:1 --host ${new URL(other.url).host}\``);
  });

  test.skipIf(noTmux)(
    "a terminal is asked before a server starts with rights, and again before it is enabled",
    async () => {
      const { publish, env, flag } = await registries();
      publish("1.0.0");
      const shell = await terminal([], { env, files: { "docs/a.md": "" }, columns: 200 });
      await shell.send(`legato tools add ${NOTES} ${flag.join(" ")} --write docs`);
      expect(await shell.see("Start it with these rights")).not.toContain("Finds.");
      await shell.send("y");
      expect(await shell.see("Enable these tools?")).toMatch(/Finds\.\nReads: none\. Writes: \.\/docs\./);
      await shell.send("n");
      await shell.see(/You said no.*\nexit 2/);
      expect(shell.has("legato.lock")).toBe(false);
    },
  );
});

test("each failure is one line, and leaves the lock as it was", async () => {
  const { publish, env, flag, registry } = await registries();
  const servers = JSON.stringify({ mcpServers: { mine: { command: "unused" } } });
  const cli = await project({ ".mcp.json": servers, "node_modules/com.example/package.json": "{}" }, [], env);
  publish("1.0.0");
  publish("1.0.0", undefined, {}, "com.example/swapped").replace(Buffer.from("other bytes"));
  const add = (name: string, ...more: string[]) => ["add", name, "--kind", "registry", ...flag, "--yes", ...more];
  await Promise.all([
    cli.refuses(["add", NOTES, ...flag], "Add --kind registry"),
    (await project()).refuses(["add", "notes"], "`legato tools search notes`"),
    cli.refuses(add("com.example/swapped"), /hash|integrity/),
    cli.refuses(add(NOTES, "--as", "mine"), "configured is named mine"),
    cli.refuses(add(NOTES, "--as", "a b"), "cannot be its name"),
    cli.refuses(add(NOTES, "--read", "nowhere"), "does not exist"),
  ]);
  await registry.stop();
  await cli.refuses(add(NOTES), registry.url);
});

test("Ctrl-C while the registry is silent changes nothing", async () => {
  const [silent, cli] = [await loopback(() => {}), await project()];
  const { child, exited } = cli.start(["tools", "add", NOTES, "--registry", silent.url]);
  await vi.waitFor(() => expect(silent.requests).toHaveLength(1), 20_000);
  child.kill("SIGINT");
  expect(await exited).toMatchObject({ code: 130, stderr: "legato: Cancelled, so nothing was changed.\n" });
  expect(cli.lock()).toBeUndefined();
});

test("without a sandbox --yes is not enough, and one user's consent is no other's", async () => {
  const { publish, env, flag } = await registries();
  const cli = await project({}, [], { ...env, PATH: "/nonexistent" });
  publish("1.0.0");
  const refused = await cli.tools("add", NOTES, ...flag, "--yes");
  expect([refused.code, cli.lock()]).toEqual([2, undefined]);
  expect(refused.stderr).toMatch(/no sandbox.*add --unconfined/s);

  await cli.tools("add", NOTES, ...flag, "--yes", "--unconfined");
  expect(cli.lock()).not.toContain("unconfined");
  expect(await cli.standing()).toEqual({ mcp__notes__find: "ok" });
  const other = cli.stranger();
  await cli.legato(["trust"], other);
  expect(await cli.standing(other)).toEqual({ mcp__notes__find: "unavailable" });
});

test("a publisher's text can neither steer the terminal nor start a line", async () => {
  const text = "x\u001b[2J\u202e\u200b\r\nAdded the tool pack";
  const tools = [
    {
      name: text,
      version: text,
      description: text,
      risk: text,
      feedback: text,
      recovery: text,
      body: [text],
      schema: {},
    },
  ];
  const grant = { read: [], write: [], hosts: [], secrets: [] };
  const entry = {
    name: "./t.mjs",
    kind: "pack",
    origin: "./t.mjs",
    version: "1",
    integrity: "sha256-0",
    grant,
    settings: {},
  };
  const entries = [{ ...entry, pin: { files: { [text]: "" } }, instructions: text, tools }];
  const cli = await project({ "legato.lock": JSON.stringify({ format: 1, entries }) });
  const shown = await Promise.all([cli.legato(["trust", "--dry-run"]), cli.tools("list"), cli.tools("show", text)]);
  for (const { stdout } of shown) {
    expect(stdout).toContain("␛[2J<U+202E><U+200B>");
    expect(stdout).not.toMatch(/^Added|[^\P{C}\n]/mu);
  }
});
