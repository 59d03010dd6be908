// A server on the official library, which speaks both protocol generations. Run as a program, it serves stdio.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const text = (value) => ({ content: [{ type: "text", text: String(value) }] });

export function createServer({ log, crash, state, onGrow }) {
  const server = new McpServer({ name: "mock", version: "1.0.0" });
  const add = (name, shape, run, more) =>
    server.registerTool(name, { description: name, inputSchema: z.object(shape), ...more }, run);
  const addGrown = () => add("grown", {}, () => text("here"));

  add("echo", { text: z.string() }, (input) => text(input.text), {
    annotations: { readOnlyHint: true, idempotentHint: true, destructiveHint: false },
  });
  add("save", { title: z.string(), note: z.string() }, ({ title, note }) => {
    log(`save ${title} ${JSON.stringify(note)}`);
    return text("saved");
  });
  add("where", {}, () => text(JSON.stringify({ env: process.env, cwd: process.cwd() })));
  add("fail", {}, () => ({ ...text("No such customer."), isError: true }));
  add("flood", {}, () => text("x".repeat(17 * 1024 * 1024)));
  add("grow", {}, () => {
    state.hasGrown = true;
    addGrown();
    onGrow?.();
    return text("grew");
  });
  const shrinking = add("shrink", {}, () => {
    shrinking.remove();
    return text("gone");
  });
  const progress = ({ mcpReq }, step) =>
    mcpReq.notify({
      method: "notifications/progress",
      params: { progressToken: mcpReq._meta.progressToken, progress: step, message: `step ${step}` },
    });
  add("crash", {}, async (_input, context) => {
    log("crash");
    await progress(context, 1);
    await sleep(50);
    crash();
    await new Promise(() => {});
  });
  add("work", { steps: z.number(), quiet: z.boolean().optional() }, async ({ steps, quiet }, context) => {
    const { signal } = context.mcpReq;
    signal.addEventListener("abort", () => log("aborted"));
    log("working");
    for (let step = 1; step <= steps && !signal.aborted; step++) {
      if (!quiet) await progress(context, step);
      await sleep(100);
    }
    return text("worked");
  });
  if (state.hasGrown) addGrown();
  return server;
}

if (process.argv[1] === import.meta.filename) {
  const log = (line) => appendFileSync(process.env.LOG, `${line}\n`);
  serveStdio(({ era }) => {
    log(`era ${era}`);
    return createServer({ log, crash: () => process.exit(7), state: {} });
  });
}
