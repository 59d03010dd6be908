import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/harness.ts";
import { call, cleanEnv, installed, listen, withServers } from "./support.ts";

test("server-everything works through the gate", async () => {
  const servers = { all: { command: process.execPath, args: [installed("server-everything"), "stdio"] } };
  const calls = [
    call("mcp__all__get-sum", { a: 2, b: 40 }),
    call("mcp__all__get-structured-content", { location: "Chicago" }),
    call("mcp__all__get-resource-reference"),
    call("mcp__all__trigger-long-running-operation", { duration: 0.4, steps: 2 }),
    call("mcp__all__get-tiny-image"),
  ];
  const h = await withServers({ servers }, [calls, "Done."], { format: "anthropic" });
  const { outcomes, events } = await h.run();
  expect(outcomes).toEqual(Array(5).fill("ok"));
  expect(h.asked).toHaveLength(5);
  expect(h.told(1)).toMatch(/is 42[\s\S]*"temperature"[\s\S]*\[Resource demo:/);
  expect(h.told(1).match(/"temperature"/g)).toHaveLength(1);
  expect(h.provider.requests[0].raw).toMatch(/<server_notes>\\n# Everything Server/);
  expect(events).toContainEqual(expect.objectContaining({ type: "call.running", message: "1 of 2" }));
  expect(h.provider.requests[1].raw).toMatch(/"media_type":"image\/png","data":"iVBOR/);
});

test("server-everything's form, link, resources and prompts work", async () => {
  const servers = { all: { command: process.execPath, args: [installed("server-everything"), "stdio"] } };
  const calls = [
    call("mcp__all__trigger-elicitation-request"),
    call("mcp__all__trigger-url-elicitation", { url: "https://shop.example/in", errorPath: true }),
    call("mcp__all__list_resources"),
    call("mcp__all__read_resource", { uri: "demo://resource/dynamic/text/1" }),
  ];
  const h = await withServers({ servers }, [calls, "Done."], {
    onElicitation: () => ({ action: "accept", content: { name: "Ada", birthdate: "1815-12-10" } }),
  });
  const { prompt, attachments } = await h.runtime.prompts.get("all:args-prompt", { city: "Lyon" });
  expect((await h.run(prompt, { attachments })).outcomes).toEqual(Array(4).fill("ok"));
  expect(h.told(0)).toContain("weather in Lyon");
  expect(h.told(1)).toMatch(/Name: Ada[\s\S]*Favorite Integer: 42[\s\S]*Template: demo:[\s\S]*Resource 1: /);
});

test("server-filesystem works through the gate, and a denied call never reaches it", async () => {
  const folder = temporaryFolder({ "a.txt": "Alpha." });
  const servers = { fs: { command: process.execPath, args: [installed("server-filesystem"), folder.root] } };
  const h = await withServers(
    { servers, tools: { "mcp__fs__read_*": { risk: "read" } } },
    [
      [call("mcp__fs__read_text_file", { path: folder.path("a.txt") })],
      [call("mcp__fs__write_file", { path: folder.path("b.txt"), content: "Beta." })],
      [call("mcp__fs__read_text_file", { path: folder.path("none.txt") })],
      [call("mcp__fs__move_file", { source: folder.path("a.txt"), destination: folder.path("c.txt") })],
      "Done.",
    ],
    { policy: { rules: [{ id: "no-moves", tool: "mcp__fs__move_*", decision: "deny" }] } },
  );
  expect((await h.run()).outcomes).toEqual(["ok", "ok", "failed", "denied"]);
  expect(h.asked).toHaveLength(1);
  expect(h.told(1).match(/Alpha\./g)).toHaveLength(1);
  expect(folder.list()).toEqual(["a.txt", "b.txt"]);
  expect(folder.read("b.txt")).toBe("Beta.");
});

test.each([
  ["initialize", []],
  ["tools_call", [call("mcp__suite__add_numbers", { a: 2, b: 3 })]],
  ["elicitation-sep1034-client-defaults", [call("mcp__suite__test_client_elicitation_defaults")]],
  ["sse-retry", [call("mcp__suite__test_reconnection")]],
])("the conformance suite's %s scenario passes", async (scenario, calls) => {
  const handed = {};
  const asked = new Promise((resolve) => Object.assign(handed, { resolve }));
  const { url } = await listen(async (request, response) =>
    handed.resolve([(await request.toArray()).join(""), response]),
  );
  const folder = temporaryFolder();
  const command = `node ${join(import.meta.dirname, "hand-over.mjs")} ${url}`;
  const suite = promisify(execFile)(
    process.execPath,
    [installed("conformance"), "client", "--command", command, "--scenario", scenario],
    { cwd: folder.root, env: cleanEnv },
  ).catch((failure) => failure);

  const [server, response] = await asked;
  const h = await withServers({ servers: { suite: { url: server } } }, calls.length ? [calls, "Done."] : ["Done."], {
    onElicitation: () => ({ action: "accept" }),
  });
  const { outcomes } = await h.run();
  await h.runtime.close();
  response.end();
  const { stdout, stderr } = await suite;
  expect(stdout + stderr).toMatch(/Passed: ([1-9])\/\1, 0 failed/);
  expect(outcomes).toEqual(calls.map(() => "ok"));
});
