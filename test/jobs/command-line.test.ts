import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../server/support.ts";
import { CLI, cliHarness } from "../support/cli.ts";
import { exportService, PACK } from "./service.ts";

const files = { "allow.yaml": "rules: [{ id: exports, tool: export_polled, decision: allow }]" };
const TOOLS = ["--tools", PACK, "--policy", "allow.yaml"];

/** Starts `legato run`, and ends it with this signal once its job is being polled. */
async function interrupted(signal: "SIGINT" | "SIGKILL") {
  const service = await exportService();
  const cli = await cliHarness(service.model("export_polled"), { files });
  const run = cli.start(["run", ...cli.model, ...TOOLS, "Export May."]);
  await eventually(() => expect(service.polls).not.toEqual([]));
  run.child.kill(signal);
  const { stderr } = await run.exited;
  const [job] = (await cli.legato(["jobs", "--json"])).events();
  expect(job).toMatchObject({ call: "c1", tool: "export_polled", status: "running" });
  return { service, cli, stderr, session: job.session };
}

test("legato run waits for its job, and after a kill legato resume does", async () => {
  const { service, cli, stderr, session } = await interrupted("SIGKILL");
  expect(stderr).toContain("c1 export_polled · running as a job: Queued.");
  service.finish();
  expect(await cli.legato(["resume", session])).toMatchObject({ code: 0, stdout: "It has finished.\n" });
  expect([service.starts.length, cli.provider.requests.length]).toEqual([1, 2]);
});

test("Ctrl-C leaves a job running, legato cancel asks its tool, and erasing its session takes its log too", async () => {
  const { service, cli, stderr, session } = await interrupted("SIGINT");
  expect(stderr).toContain(`\`legato cancel ${session} c1\` cancels`);
  expect((await cli.legato(["show", session])).stdout).toContain("its job is running");
  expect(await cli.legato(["cancel", session, "c1"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("confirmed"),
  });
  expect(service.cancels).toHaveLength(1);
  const erased = await cli.legato(["audit", "erase", "--session", session, "--reason", "asked", "--yes", "--json"]);
  expect(erased.stdout, erased.stderr).toContain(`${session}~c1`);
});

test("the gateway keeps a request open for its job, and a repeated request finds the same job", async () => {
  const service = await exportService();
  const cli = await cliHarness([], { files });
  const client = new Client({ name: "test", version: "1" });
  const args = [CLI, "mcp", ...TOOLS, "--wait", "1"];
  const env = { PATH: process.env.PATH ?? "", LEGATO_HOME: cli.home.root, HOME: cli.home.root };
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, env, cwd: cli.root, stderr: "ignore" }),
  );
  onTestFinished(() => client.close());
  expect((await client.listTools()).tools.map(({ name }) => name)).not.toContain("cancel_job");

  const send = () => client.callTool({ name: "export_polled", arguments: { at: service.url } });
  expect(await send()).toMatchObject({ isError: true, _meta: { "legato/outcome": "running" } });
  service.finish();
  expect(await send()).toMatchObject({ content: [{ text: "4,000 rows" }] });
  expect(service.starts).toHaveLength(1);
});
