import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { CLI, NODE_FLAGS } from "./legato.mjs";

const { createClient } = await import(new URL("client.js", pathToFileURL(CLI)).href);

/** Starts `legato serve`. It has a day's budget, so that every request is reserved against the others. */
export async function serve(home, workspaces, baseUrl, key = undefined) {
  mkdirSync(home, { recursive: true });
  writeFileSync(join(home, "legato.yaml"), "budgets: { day: { tokens: 1000000000 } }\n");
  const flags = ["--port", "0", "--json", "--mode", "edit", "--workspaces", workspaces];
  const model = ["-m", "compatible/scripted", "--base-url", baseUrl];
  const child = spawn(process.execPath, [...NODE_FLAGS, CLI, "serve", ...flags, ...model], {
    env: { HOME: home, LEGATO_HOME: home },
  });
  const closed = once(child, "close");
  const complaints = [];
  createInterface(child.stderr).on("line", (line) => line.includes('"level":"info"') || complaints.push(line));
  // Only a first start prints a key.
  const greeting = JSON.parse((await once(createInterface(child.stdout), "line"))[0]);
  greeting.key ??= key;
  return {
    ...greeting,
    pid: child.pid,
    complaints,
    /** Starts a run, and follows it to its end. */
    async run(order, asKey = greeting.key) {
      const client = createClient({ url: greeting.url, key: asKey });
      let last;
      for await (last of client.events(await client.start(order)));
      return last;
    },
    async stop() {
      child.kill();
      await closed;
    },
  };
}

/** `VmRSS` is a process's memory now, and `VmHWM` its peak. */
export function megabytes(pid, field) {
  return new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
}

/** The processor time of a process's main thread so far. */
export function processorMs(pid) {
  return Number(readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
}
