import { execFile, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../support/harness.ts";

const pathOf = (name: string) => join(import.meta.dirname, "../../examples", name);
const environment = () => ({ env: { PATH: process.env.PATH, HOME: temporaryFolder().root } });
const outputOf = async (name: string, ...args: string[]) =>
  (await promisify(execFile)(process.execPath, [pathOf(name), ...args], environment())).stdout;

test("a predictable tool costs a request only when it fails", async () => {
  const output = await outputOf("predictable-tool.mjs");
  expect(output).toContain("c1 ok\nc2 failed\n");
  expect(output).toContain("Requests: 2. Deck: cat, dog, bird, horse.");
});

test("a large refund is paid once, after two other people have approved it", async () => {
  const output = await outputOf("refund.mjs");
  expect(output).toMatch(
    /needs-approval: Pay back \$2400.*\nsupport: .*own call.*\nteam-lead: waiting\nfinance: approved\n/,
  );
  expect(output).toContain("Payments made: 1.");
});

test("an agent with its own loop gets policy, approval and undo without a model", async () => {
  expect((await outputOf("own-agent.mjs")).split("\n")).toEqual([
    "ok { id: 'refund-1' }",
    "pending Not run yet: it waits for approval. Large refunds need a person.",
    "ok { id: 'refund-2' }",
    "Cancelled refund-2.",
    "Cancelled refund-1.",
    "",
  ]);
});

test("a job's outcome comes after the conversation has gone on", async () => {
  expect(await outputOf("long-job.mjs")).toMatch(/under way\. \[ 'c1' \]\nWe close at six\.\nYour export is ready/);
});

test("a long document takes one request", async () => {
  const folder = temporaryFolder();
  expect(await outputOf("long-document.mjs", folder.root)).toContain(
    "Requests: 1. One call a round would have taken 7 more.",
  );
  expect(folder.read("guide/contents.md")).toContain("[Harvest](6.md)");
});

test("a web server answers each customer about their own orders", async () => {
  const server = spawn(process.execPath, [pathOf("web-server.mjs"), "0"], environment());
  onTestFinished(() => void server.kill());
  let url: string;
  for await (url of createInterface(server.stdout)) if (url.startsWith("http://")) break;
  const ask = async (user: string, text = "Where is order 7?") => {
    const body = JSON.stringify({ id: user, messages: [{ id: "m1", role: "user", parts: [{ type: "text", text }] }] });
    const headers = { "x-customer": user, "content-type": "application/json" };
    return (await fetch(url, { method: "POST", headers, body })).text();
  };
  expect(await Promise.all([ask("c-17"), ask("c-18"), ask("c-17", " ")])).toEqual([
    expect.stringContaining('"delta":"Order 7: shipped."'),
    expect.stringContaining('"delta":"Order 7: no such order."'),
    expect.stringContaining("The message has no text."),
  ]);
});
