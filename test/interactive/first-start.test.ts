import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { launch } from "../support/cli.ts";
import { scripted } from "../support/harness.ts";
import { noTmux, terminal } from "./tmux.ts";

const KEY = "dummy-key-0123456789";

/** Lists two models, for the right key, or for none unless it `needsKey`. */
async function modelList(needsKey = false) {
  const server = createServer(({ headers }, response) => {
    const isRight = headers.authorization ? headers.authorization === `Bearer ${KEY}` : !needsKey;
    response.writeHead(isRight ? 200 : 401, { "content-type": "application/json" });
    response.end(JSON.stringify(isRight ? { data: [{ id: "small" }, { id: "large" }] } : { error: { message: "no" } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe.skipIf(noTmux)("the first start", () => {
  test("picks the provider whose key it finds, and /mode and /model change the choice", async () => {
    const t = await terminal([], { env: { DEEPSEEK_API_KEY: KEY } });
    await t.send("legato");
    await t.see(/Found DEEPSEEK_API_KEY.*deepseek\/deepseek-flash · ask +context 0\/1M/s);
    await t.send("/mode edti");
    await t.idle("Did you mean edit");
    await t.send("/mode auto");
    await t.send("/model deepseek/other");
    await t.see("deepseek/other · auto");
  });

  test("going back to a provider goes back to the endpoint that was given for it", async () => {
    const t = await terminal(["Hello."]);
    await t.send(`legato ${t.model}`);
    await t.idle();
    await t.send("/model ollama/other");
    await t.idle("now ollama/other");
    await t.send("/model compatible/again");
    await t.idle("now compatible/again");
    await t.send("Hi");
    await t.idle("Hello");
    expect(t.provider.requests[0].model).toBe("again");
  });

  test("offers the providers, saves only a key that works, and keeps it private", async () => {
    const t = await terminal(["Hello."]);
    await t.send(`legato --base-url ${await modelList()}`);
    await t.see(/4\. DeepSeek +needs a key[\s\S]*9\. A local model/);
    await t.keys("4");
    await t.see("Paste your DeepSeek key");
    await t.send("a-wrong-key");
    await t.see("That did not work");
    expect(t.home.has("credentials.json")).toBe(false);
    await t.keys("Enter");
    await t.see("Paste your DeepSeek key");
    await t.paste(`${KEY}\n`);
    await t.see("•".repeat(KEY.length));
    await t.keys("Enter");
    await t.answer("2");
    expect(await t.idle("deepseek/large is now your default")).not.toContain(KEY);
    expect(statSync(t.home.path("credentials.json")).mode & 0o777).toBe(0o600);

    const env = { HOME: t.home.root, LEGATO_HOME: t.home.root };
    const { stdout } = await launch(["run", "--base-url", t.provider.url, "Hi"], { cwd: t.root, env }).exited;
    const [{ model, headers }] = t.provider.requests;
    expect([stdout, model, headers.authorization]).toEqual(["Hello.\n", "large", `Bearer ${KEY}`]);
  });

  test("a key that is saved for one server of the user's is sent to no other", async () => {
    const t = await terminal([]);
    const other = await scripted({ replies: ["Hello."] });
    await t.send("legato");
    await t.answer("0");
    await t.see("The server's address");
    await t.send(await modelList(true));
    await t.see("Its key, or Enter for none");
    await t.send(KEY);
    await t.answer("2");
    await t.idle("compatible/large is now your default");

    const env = { HOME: t.home.root, LEGATO_HOME: t.home.root };
    await launch(["run", "--base-url", other.url, "Hi"], { cwd: t.root, env }).exited;
    expect(other.requests[0].headers.authorization).toBeUndefined();
    const { stdout } = await launch(["doctor"], { cwd: t.root, env }).exited;
    expect(stdout).toContain("answers, and lists large");
  });

  test("sets a local model up, and leaves the rest of the user's settings alone", async () => {
    const [t, address] = [await terminal([]), await modelList()];
    t.home.put("legato.yaml", "# mine\nmode: edit\n");
    await t.send("legato");
    await t.answer("9");
    await t.see("The server's address");
    await t.send(address);
    await t.answer("Enter");
    await t.see("ollama/small · edit");
    expect(t.home.read("legato.yaml")).toBe(`# mine\nmode: edit\nmodel: ollama/small\nbaseUrl: ${address}\n`);
  });
});
