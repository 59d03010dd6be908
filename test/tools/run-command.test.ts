import fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { OutputBuffer } from "../../src/workspace/sandbox/output-buffer.ts";
import { toolsOn } from "./driver.ts";

/** An orphan stays a zombie until init reaps it, which some containers never do. */
function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) [ZX] /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

async function expectEnded(root: string): Promise<void> {
  const pid = Number(fs.readFileSync(join(root, "pid"), "utf8"));
  expect(pid).toBeGreaterThan(1);
  await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);
}

test("a command runs in the workspace, with both streams in order", async () => {
  const tools = toolsOn();
  expect(await tools.output("run_command", { command: "pwd\necho 'a \"b\"' >&2; echo c" })).toBe(
    `${tools.root}\na "b"\nc\n`,
  );
});

test("a non-zero exit is a result, and halts later effects unless the command only reads", async () => {
  const tools = toolsOn({ a: "x" });
  const run = (command: string) => tools.call("run_command", { command });
  expect(await run("grep 'no such' a")).toMatchObject({ output: "[No output.]\n[Exit code 1.]", halts: false });
  expect(await run("touch b; echo bad; exit 3")).toMatchObject({ output: "bad\n[Exit code 3.]", halts: true });
  expect(await run("kill -9 $$")).toMatchObject({ output: expect.stringContaining("SIGKILL"), halts: true });
});

test.each(["sleep 600", "yes"])("a background %s neither delays the result nor survives it", async (child) => {
  const tools = toolsOn();
  expect(await tools.output("run_command", { command: `echo ok; ${child} & echo $! > pid` })).toMatch(/^ok\n/);
  await expectEnded(tools.root);
});

test.runIf(process.platform === "linux")("nor does a child in a session of its own", async () => {
  const tools = toolsOn();
  const command =
    "setsid env -i sh -c 'echo $$ > pid; exec sleep 600' & until [ -s pid ]; do sleep 0.01; done; echo ok";
  expect(await tools.output("run_command", { command })).toMatch(/^ok\n.*were ended.*background/);
  await expectEnded(tools.root);
});

test("stdin is closed", async () => {
  expect(await toolsOn().output("run_command", { command: "cat; echo done" })).toBe("done\n");
});

const stubborn = "trap '' TERM; echo started; sleep 600 & echo $! > pid.new; mv pid.new pid; wait";

test("a timeout kills a tree that ignores SIGTERM, and returns the output so far", async () => {
  const tools = toolsOn();
  expect(await tools.outcome("run_command", { command: stubborn, timeout_ms: 1500 })).toMatch(
    /^unknown.*1500 ms.*\nstarted/,
  );
  await expectEnded(tools.root);
});

test("so does cancelling", async () => {
  const tools = toolsOn();
  const cancel = new AbortController();
  const outcome = tools.outcome("run_command", { command: stubborn }, cancel.signal);
  await expect.poll(() => fs.existsSync(join(tools.root, "pid")), { timeout: 10_000 }).toBe(true);
  cancel.abort();
  expect(await outcome).toMatch(/^unknown.*cancelled.*\nstarted/);
  await expectEnded(tools.root);
});

test("of 200 MB, the head, the tail and the omitted size are kept", async () => {
  const output = await toolsOn().output("run_command", {
    command: "echo first; yes | head -c 209715200; echo error >&2",
  });
  expect(output.length).toBeLessThan(2.1 * 2 ** 20);
  expect([output.slice(0, 6), output.slice(-6)]).toEqual(["first\n", "error\n"]);
  expect(output.match(/\[.*\]/)?.[0]).toBe("[198 MB of output omitted]");
});

test("what is kept does not depend on the chunking", () => {
  const property = fc.property(fc.array(fc.stringMatching(/^[a-z]{0,25}$/)), (chunks) => {
    const buffer = new OutputBuffer(8);
    for (const chunk of chunks) buffer.push(Buffer.from(chunk));
    const all = chunks.join("");
    const shortened = `${all.slice(0, 8)}\n[${all.length - 16} B of output omitted]\n${all.slice(-8)}`;
    expect(buffer.text()).toBe(all.length <= 16 ? all : shortened);
  });
  fc.assert(property, { seed: 2 });
});

test("variables that look like credentials are withheld", async () => {
  const secrets = [
    "OPENAI_API_KEY",
    "GH_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "PGPASSWORD",
    "npm_config__authToken",
    "DB_PASS",
  ];
  const plain = { KEYBOARD: "kept", TOKENIZERS_PARALLELISM: "kept", GIT_AUTHOR_NAME: "kept", SSH_AUTH_SOCK: "kept" };
  const env = {
    ...plain,
    ...Object.fromEntries(secrets.map((name) => [name, "dummy"])),
    DB: "pg://u:dummy@127.0.0.1/d",
  };
  const output = await toolsOn({}, env).output("run_command", { command: "env" });
  expect(output).not.toContain("dummy");
  expect(output.match(/=kept/g)).toHaveLength(4);
});

test("a command that cannot run says why", async () => {
  const tools = toolsOn();
  expect(await tools.outcome("run_command", { command: " " })).toMatch(/^invalid.*empty/);
  expect(await tools.outcome("run_command", { command: "true", timeout_ms: 1e9 })).toMatch(/^invalid.*at most/);
  expect(await tools.outcome("run_command", { command: `: ${"x".repeat(4e6)}` })).toMatch(/^failed.*not be started/);
  expect(await tools.outcome("run_command", { command: "touch a" }, AbortSignal.abort())).toMatch(/^failed/);
  expect(fs.readdirSync(tools.root)).toEqual([]);
});
