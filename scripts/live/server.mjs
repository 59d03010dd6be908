import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, isRunning } from "../cluster/postgres.mjs";
import { WINDOW_TOKENS } from "./suite.mjs";

/** Starts llama-server on loopback, and resolves once the model has loaded. It ends when this process does. */
export async function startServer({ program, model, template, threads, log, env }) {
  const port = await freePort();
  const args = [
    ...["--model", model, "--host", "127.0.0.1", "--port", port, "--offline"],
    ...["--ctx-size", WINDOW_TOKENS, "--parallel", 1, "--temp", 0, "--jinja"],
    // On a processor, flash attention makes each token several times slower once the prompt is long.
    ...["--flash-attn", "off"],
    ...(template ? ["--chat-template-file", template] : []),
    ...(threads ? ["--threads", threads] : []),
  ];
  const output = openSync(log, "w");
  const server = spawn(program, args.map(String), { env, stdio: ["ignore", output, output] });
  process.on("exit", () => server.kill("SIGKILL"));
  await once(server, "spawn").catch(({ code }) => {
    throw new Error(`${program} could not start (${code}). Install llama.cpp, or give its path with --llama-server.`);
  });
  server.unref();

  const origin = `http://127.0.0.1:${port}`;
  while (isRunning(server)) {
    const health = await fetch(`${origin}/health`).catch(() => undefined);
    if (health?.ok) return `${origin}/v1`;
    await sleep(200);
  }
  throw new Error(`${program} stopped before it had loaded ${model}. ${log} has its output.`);
}
