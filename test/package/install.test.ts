import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness, launch } from "../support/cli.ts";
import { edit, write } from "../support/harness.ts";
import { describeMissing, describePostgres } from "../support/postgres.ts";
import { receiver } from "../telemetry/receiver.ts";
import {
  checkout,
  compileConsumer,
  findOtherNode,
  gitUrl,
  install,
  megabytesOf,
  otherMajor,
  pack,
  pathWith,
} from "./install.ts";

const otherNode = findOtherNode();
const nodes = [{ major: Number.parseInt(process.versions.node, 10), node: process.execPath }];
if (otherNode) nodes.push({ major: otherMajor, node: otherNode });
else
  describeMissing(
    `on Node ${otherMajor}`,
    `that Node. Set LEGATO_TEST_NODE to it, or run scripts/test with micromamba`,
  );

/** A project outside the checkout, into which `source` is installed before the suite's tests. */
function projectFrom(source: (folder: string) => string | Promise<string>, node: string) {
  const project = { root: "", modules: "", warnings: "", complaints: "" };
  beforeAll(async () => {
    project.root = mkdtempSync(join(tmpdir(), "legato-install-"));
    project.modules = join(project.root, "node_modules");
    project.warnings = await install(await source(project.root), project.root, node);
    project.complaints = await compileConsumer(project.root);
  }, 600_000);
  afterAll(() => rmSync(project.root, { recursive: true, force: true }));
  return project;
}
type Project = ReturnType<typeof projectFrom>;

/** The installed `legato`, started by its name on `node`. */
async function installed(project: Project, node: string, ...setup: Parameters<typeof cliHarness>) {
  const cli = await cliHarness(...setup);
  const command = [join(project.modules, ".bin/legato")];
  const start = (args: string[], env = {}) => cli.start(args, { command, env: { ...env, PATH: pathWith(node) } });
  const run = (flags: string[], env = {}) => start(["run", ...cli.model, "--json", ...flags, "Do it."], env).exited;
  return { ...cli, start, run };
}

function describeUse(project: Project, { major, node }: (typeof nodes)[number]) {
  describe(`on Node ${major}`, () => {
    test("the demo runs", async () => {
      const cli = await installed(project, node);
      const { code, stderr } = await cli.start(["demo", "-C", cli.root]).exited;
      expect(code, stderr).toBe(0);
      expect(cli.list().length).toBeGreaterThan(2);
    });

    test("a run can use all that is loaded on demand", async () => {
      const [page, collector] = [await servePage("<h1>Tides</h1><p>High &amp; low</p>"), await receiver()];
      const { flags, files } = everyFeature(node);
      const reads = [
        { call: "read_file", args: { path: "gbk.txt" } },
        { call: "grep", args: { pattern: "needle" } },
        { call: "fetch_url", args: { url: page } },
        { call: "mcp__plain__echo", args: { n: 1 } },
        { call: "ping", args: {} },
      ];
      const replies = [
        reads,
        write("a.txt", "one\n") + edit("a.txt", "one", "two") + write("b.txt", "veto\n"),
        "Done.",
      ];
      const cli = await installed(project, node, replies, { files });
      const { code, stderr, outcomes } = await cli.run(flags, collector.env);

      expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
      expect(outcomes()).toEqual([...Array(7).fill("ok"), "denied"]);
      for (const text of ["你好，世界", "a needle", "High & low", 'echo {"n":1}', "pong"])
        expect(cli.told(1)).toContain(text);
      expect(cli.told(2)).toContain("It says veto.");
      expect(cli.read("a.txt")).toBe("two\n");
      expect(collector.spansOf("invoke_agent")).toHaveLength(1);
    });

    test("the server serves its console, and a TypeScript program uses every entry point", async () => {
      const cli = await installed(project, node);
      const server = cli.start(["serve", ...cli.model, "--port", "0", "--json"]);
      await vi.waitFor(() => expect(server.events(), server.output.stderr).toHaveLength(1), 30_000);
      const [{ url, key }] = server.events();
      const text = async (path: string) => (await fetch(new URL(path, url))).text();

      const script = await fetch(new URL(/<script[^>]* src="([^"]+)"/.exec(await text("/"))[1], url));
      expect([script.status, script.headers.get("content-type")]).toEqual([200, expect.stringContaining("javascript")]);
      expect(JSON.parse(await text("/openapi.json")).paths).toHaveProperty(["/v1/runs"]);
      const metrics = await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${key}` } });
      expect(await metrics.text()).toContain("legato_");

      expect(project.complaints).toBe("");
      const valibot = pathToFileURL(join(checkout, "node_modules/valibot/dist/index.mjs")).href;
      const command = [node, join(project.root, "consumer.js")];
      const program = await launch([url, key, valibot], { command, cwd: cli.root, env: { HOME: cli.home.root } })
        .exited;
      expect(program.stderr).toBe("");
      expect(program.last()).toEqual({
        text: "Doubled.",
        doubled: [0, 2, 4],
        code: "unknown-session",
        roles: ["admin"],
      });
    });
  });
}

async function servePage(html: string): Promise<string> {
  const server = createServer((_, response) => response.writeHead(200, { "content-type": "text/html" }).end(html));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}/`;
}

function everyFeature(node: string) {
  const plain = { command: node, args: [join(checkout, "test/mcp/plain-server.mjs"), "plan.json"] };
  const ping = { name: "ping", description: "Pings.", inputSchema: { type: "object" }, risk: "read" };
  const files = {
    "gbk.txt": Buffer.from("c4e3bac3a3accac0bde7a1a3".repeat(8), "hex"),
    "notes.md": "a needle\n",
    "plan.json": JSON.stringify({ tools: [{ name: "echo", inputSchema: { type: "object" } }] }),
    "servers.json": `// With a comment.\n${JSON.stringify({ mcpServers: { plain } })}`,
    "node_modules/pack/package.json": JSON.stringify({ name: "pack", version: "1.0.0", exports: "./main.mjs" }),
    "node_modules/pack/main.mjs": `export default [{ ...${JSON.stringify(ping)}, execute: () => "pong" }];`,
    "policy.yaml": `
network: { allow: [127.0.0.1] }
rules:
  - { id: outside, tool: [mcp__plain__echo, fetch_url], decision: allow }
  - { id: veto, tool: write_file, path: "*.txt", when: 'args.content.trim() == "veto"', decision: deny, reason: It says veto. }
`,
  };
  return {
    files,
    flags: ["--mode", "edit", "--policy", "policy.yaml", "--mcp-config", "servers.json", "--tools", "pack"],
  };
}

function testFootprint(project: Project) {
  test("it takes under 60 MB, and nothing in it is compiled or has an install script", () => {
    expect(megabytesOf(project.modules)).toBeLessThan(60);
    const { packages } = JSON.parse(readFileSync(join(project.root, "package-lock.json"), "utf8"));
    expect(Object.keys(packages)).toContain("node_modules/libsql");
    expect(Object.keys(packages).filter((name) => packages[name].hasInstallScript)).toEqual([]);
    expect(project.warnings).not.toMatch(/script/i);
  });
}

describe("installed from the tarball", () => {
  const project = projectFrom(pack, process.execPath);
  testFootprint(project);
  for (const node of nodes) describeUse(project, node);

  test("it holds the settings' schema, Temporal's workflow and the licences of what is bundled", () => {
    const read = (path: string) => readFileSync(join(project.modules, "legato-runtime", path), "utf8");
    expect(JSON.parse(read("legato.schema.json"))).toHaveProperty("$schema");
    expect(read("dist/workflow.js").match(/(?<= from ")[^"]+/g)).toEqual(["@temporalio/workflow"]);

    const code = readdirSync(join(project.modules, "legato-runtime/dist")).filter((name) => /\.(js|ts)$/.test(name));
    const marked = code.flatMap(
      (name) => read(`dist/${name}`).match(/(?<=#region \S*node_modules\/)(@[^/]+\/)?[^/]+(?!\S*node_modules)/g) ?? [],
    );
    expect(marked).toContain("commander");
    const noticed = read("dist/THIRD-PARTY-NOTICES.md").match(/(?<=^## )\S+/gm);
    expect([...new Set([...marked, "preact", "unbash"])].filter((name) => !noticed.includes(name))).toEqual([]);
  });

  test("the built-in suite is found and run", async () => {
    const cli = await installed(project, process.execPath, () => "Nothing done.");
    const { stdout, stderr } = await cli.start([
      "eval",
      "builtin",
      ...cli.model,
      "--flow",
      "inline",
      "--repeats",
      "1",
      "--json",
    ]).exited;
    expect(cli.provider.requests, stdout + stderr).toHaveLength(5);
  });

  describeBubblewrap("with bubblewrap", () => {
    test("a command is parsed, and runs confined", async () => {
      const command = { call: "run_command", args: { command: 'echo made > made.txt; ls /proc | grep -c "^[0-9]"' } };
      const cli = await installed(project, process.execPath, [[command], "Done."]);
      const { code, outcomes } = await cli.run(["--mode", "auto"]);
      expect([code, outcomes(), cli.read("made.txt")]).toEqual([0, ["ok"], "made\n"]);
      // It sees only its own few processes.
      expect(cli.told(1)).toMatch(/^\d$/m);
    });
  });

  describePostgres("with PostgreSQL", (server) => {
    test("a session is kept there", async () => {
      const cli = await installed(project, process.execPath, ["Done."]);
      const database = ["--database-url", await server().createDatabase()];
      const { session } = (await cli.run(database)).last();
      expect((await cli.start(["sessions", ...database, "--json"]).exited).stdout).toContain(session);
      expect(cli.home.has("legato.db")).toBe(false);
    });
  });
});

// npm fetches every development dependency and builds, which takes minutes.
describe.runIf(process.env.LEGATO_TEST_GIT_INSTALL).each(nodes)("installed from a git URL by Node $major", (node) => {
  const project = projectFrom(gitUrl, node.node);
  testFootprint(project);
  describeUse(project, node);
});
