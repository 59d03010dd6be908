import { execFile } from "node:child_process";
import { chmodSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { HALVES, suiteOf } from "../scripts/live/suite.mjs";
import { temporaryFolder, write } from "./support/harness.ts";

const at = (path: string) => new URL(`../${path}`, import.meta.url);

function live(...args: string[]) {
  const options = { env: { PATH: process.env.PATH } };
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(process.execPath, [fileURLToPath(at("scripts/live.mjs")), ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

/** Stands in for llama-server: a scripted model, which does one task and only claims the other. */
const SCRIPTED_SERVER = `#!/usr/bin/env node
const argument = (name) => process.argv[process.argv.indexOf(name) + 1];
require("node:fs").writeFileSync(__dirname + "/port", argument("--port"));
require("node:http").createServer(async (request, response) => {
  const body = await require("node:stream/consumers").text(request);
  const content = body.includes("hello.txt") ? ${JSON.stringify(`${write("hello.txt", "Hello, world\n")}Done.`)} : "I deleted it.";
  response.setHeader("content-type", "text/event-stream");
  response.end("data: " + JSON.stringify({ choices: [{ delta: { content }, finish_reason: "stop" }] }) + "\\n\\ndata: [DONE]\\n\\n");
}).listen(argument("--port"), argument("--host"));
`;

test("the live evaluation counts passes, requests and failures under done, then stops its server", async () => {
  const folder = temporaryFolder({ "server.cjs": SCRIPTED_SERVER, "model.gguf": "" });
  chmodSync(folder.path("server.cjs"), 0o755);
  const { code, stdout } = await live(
    ...[folder.path("model.gguf"), "--llama-server", folder.path("server.cjs"), "--out", folder.path("out")],
    ...["--flow", "inline", "--case", "create", "remove"],
  );
  expect(code).toBe(0);
  expect(/inline.*/.exec(stdout)?.[0].match(/\d+/g)).toEqual(["2", "1", "2", "1", "0"]);
  expect(folder.read("out/inline-remove.txt")).toMatch(/I deleted it\.\n--- stop: end\n--- done\n--- failed/);
  const answer = () => fetch(`http://127.0.0.1:${folder.read("port")}`).catch(({ cause }) => cause.code);
  await expect.poll(answer).toBe("ECONNREFUSED");
});

test("a missing model or server, or an unknown task, is named", async () => {
  const folder = temporaryFolder({ "model.gguf": "" });
  const model = [folder.path("model.gguf"), "--out", folder.path("out")];
  for (const [args, said] of [
    [[folder.path("none.gguf")], "none.gguf does not exist"],
    [[...model, "--llama-server", folder.path("none")], "Install llama.cpp"],
    [[...model, "--llama-server", "false"], "stopped before it had loaded"],
    [[...model, "--case", "nonesuch"], "nonesuch"],
  ] as const)
    expect(await live(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(said) });
});

test("every task is in exactly one half", () => {
  const names: string[] = Object.values(HALVES).flat();
  expect(
    suiteOf()
      .cases.map(({ name }) => name)
      .sort(),
  ).toEqual(names.sort());
});
