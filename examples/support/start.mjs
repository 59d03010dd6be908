// Sets a tenant and its keys up, and starts `legato serve` and the shop. Everything is removed again on Ctrl-C.
//   node examples/support/start.mjs [port]
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { serve } from "@hono/node-server";
import { startScriptedProvider } from "legato-runtime/testing";
import { build } from "vite";
import { supportApp } from "./app.mjs";
import { scriptedAgent } from "./script.mjs";

const here = (name) => join(import.meta.dirname, name);
const home = mkdtempSync(join(tmpdir(), "legato-support-"));
const cli = [here("../../dist/cli.js")];
const options = { cwd: home, env: { ...process.env, LEGATO_HOME: home, LEGATO_DATABASE_URL: undefined } };
const legato = (line) => JSON.parse(execFileSync(process.execPath, [...cli, ...line.split(" "), "--json"], options));

let server;
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit());
process.on("exit", () => {
  server?.kill("SIGKILL");
  rmSync(home, { recursive: true, force: true, maxRetries: 3 });
});

async function modelSettings() {
  if (process.env.LEGATO_MODEL) return { model: process.env.LEGATO_MODEL };
  console.log("(The model is scripted. Set LEGATO_MODEL to use a live one.)");
  return { model: "compatible/scripted", baseUrl: (await startScriptedProvider({ replies: scriptedAgent })).url };
}

function addTenant(model) {
  const keys = Object.keys(process.env).filter((name) => name.endsWith("_API_KEY"));
  const env = { PAYMENTS: join(home, "payments.txt"), ...Object.fromEntries(keys.map((key) => [key, `\${${key}}`])) };
  const local = Object.entries({ ...model, env, tools: [here("tools.mjs")] });
  const lines = local.map(([name, value]) => `${name}: ${JSON.stringify(value)}\n`);
  writeFileSync(env.PAYMENTS, "");
  writeFileSync(join(home, "shop.yaml"), lines.join("") + readFileSync(here("tenant.yaml"), "utf8"));
  legato("tenants add shop --config shop.yaml");
  console.log(`Payments: ${env.PAYMENTS}`);
}

/** Starts it again whenever it dies, as a process manager would. Gives its address. */
async function keepServing(port = 0) {
  const stdio = ["ignore", "pipe", "ignore"];
  server = spawn(process.execPath, [...cli, "serve", "--port", port, "--json"], { ...options, stdio });
  const { url } = JSON.parse((await once(createInterface(server.stdout), "line"))[0]);
  server.once("exit", () => keepServing(new URL(url).port));
  console.log(`legato serve is process ${server.pid}.`);
  return url;
}

async function buildPages() {
  const rolldownOptions = { input: here("page.jsx") };
  const { output } = await build({ configFile: false, logLevel: "error", build: { write: false, rolldownOptions } });
  return { html: readFileSync(here("index.html"), "utf8"), script: output[0].code };
}

addTenant(await modelSettings());
const { key } = legato("keys create --tenant shop --user shop --service");
const finance = legato("keys create --tenant shop --user fay --role finance");
const [url, pages] = await Promise.all([keepServing(), buildPages()]);
const shop = { fetch: supportApp({ url, key, pages }).fetch, hostname: "127.0.0.1" };
serve({ ...shop, port: Number(process.argv[2] ?? 8788) }, ({ port }) => {
  console.log(`Finance: ${url}/#key=${finance.key}`);
  console.log(`Customers: http://127.0.0.1:${port}/`);
});
