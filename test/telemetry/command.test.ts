import { readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder, write } from "../support/harness.ts";
import { receiver } from "./receiver.ts";

/** Runs the built command, and gives the files that V8 says it loaded which hold any of the SDK. */
async function runWith(env: Record<string, string>) {
  const { legato, model } = await cliHarness([write("a.txt", "a\n"), "Done."]);
  const coverage = temporaryFolder();
  const args = ["run", ...model, "--mode", "edit", "--json", "Write."];
  const result = await legato(args, { env: { ...env, NODE_V8_COVERAGE: coverage.root } });
  const sdk = readdirSync(coverage.root)
    .flatMap((name) => JSON.parse(coverage.read(name)).result)
    .flatMap(({ url }) => (url.startsWith("file:") && !url.includes("node_modules/") ? fileURLToPath(url) : []))
    .filter((file) => /opentelemetry|gen_ai\./.test(readFileSync(file, "utf8")));
  return { ...result, sdk };
}

test("the command sends everything before it exits", async () => {
  const collector = await receiver();
  const { code, stderr, sdk } = await runWith(collector.env);
  expect([code, stderr]).toEqual([0, ""]);
  expect(collector.spansOf("invoke_agent")).toHaveLength(1);
  expect(collector.spansOf("execute_tool")).toHaveLength(1);
  expect(collector.points("gen_ai.client.inference.usage.output_tokens")).toHaveLength(1);
  expect(sdk).not.toEqual([]);
}, 30_000);

test("with telemetry off, none of it is loaded", async () => {
  expect(await runWith({ OTEL_SERVICE_NAME: "unused" })).toMatchObject({ code: 0, sdk: [] });
}, 30_000);
