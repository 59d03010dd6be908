import { execFile } from "node:child_process";
import { request as forward } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { cleanEnv, installed, listen } from "../mcp/support.ts";
import { deployed } from "./support.ts";

/** Those about the lifecycle, the transport and tools. The rest need prompts, resources, logging or sampling. */
const SCENARIOS = [
  ...["server-initialize", "ping", "tools-list", "json-schema-2020-12"],
  ...["simple-text", "image", "audio", "embedded-resource", "mixed-content", "error", "with-progress"].map(
    (kind) => `tools-call-${kind}`,
  ),
  ...["server-sse-multiple-streams", "dns-rebinding-protection"],
];

/** The suite's newer line covers the 2026 revision, and needs a newer Node. See CONTRIBUTING.md. */
const NEWER = process.env.LEGATO_TEST_CONFORMANCE?.split(" ");
const OF_2026 = ["server-stateless", "caching", "http-header-validation", ...SCENARIOS.slice(2)];

async function failuresOf(command: string[], scenarios: string[], more: string[] = []) {
  const flags = ["--tools", join(import.meta.dirname, "conformance-tools.mjs")];
  const h = await deployed({ transport: "http", revision: "2025-11-25" }, { flags });
  await h.connect();
  // The suite cannot send a key, so this adds one and changes nothing else.
  const { url } = await listen((request, response) => {
    const headers = { ...request.headers, authorization: `Bearer ${h.server.key}` };
    const onward = forward(`${h.server.url}/mcp?wait=1`, { method: request.method, headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
    });
    response.on("close", () => onward.destroy());
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const failures = [];
  for (const scenario of scenarios) {
    const args = [...command.slice(1), "server", "--url", url, "--scenario", scenario, ...more];
    const { stdout } = await promisify(execFile)(command[0], args, { cwd: h.home.root, env: cleanEnv }).catch(
      (failure) => failure,
    );
    if (!/Passed: [1-9]/.test(stdout)) failures.push(`${scenario} passed no check`);
    failures.push(...[...stdout.matchAll(/\[(\S+) *\] \S*FAILURE/g)].map(([, check]) => check));
  }
  return failures;
}

test("the official conformance suite passes for what the gateway serves", async () => {
  expect(await failuresOf([process.execPath, installed("conformance")], SCENARIOS)).toEqual([]);
});

test.runIf(NEWER)("so does its newer line, in both revisions", async () => {
  expect
    .soft(await failuresOf(NEWER, [...SCENARIOS, "server-session-lifecycle"], ["--spec-version", "2025-11-25"]))
    .toEqual([]);
  // The gateway has no tool that demands a capability of its client, and no prompts or resources.
  const untestable = [
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    ...["prompts", "resources", "resources-templates"].map((list) => `sep-2549-${list}-list-caching-hints`),
  ];
  expect(await failuresOf(NEWER, OF_2026, ["--spec-version", "2026-07-28"])).toEqual(untestable);
});
