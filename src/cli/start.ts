#!/usr/bin/env node
// An old Node reads this file before bin.ts can turn it away, so it has no top-level await.
import module from "node:module";
import type { AgentName } from "../hooks/agents/names.ts";

const HOOK_START = "./hook-start.cjs";

/**
 * From Node 22 on, compiled code is kept for the next start. It goes into the state folder, which no tool may write
 * to, and not Node's default in the shared temporary folder. The store makes that folder, with its own permissions.
 */
async function keepCompiledCode(): Promise<void> {
  const { enableCompileCache } = module as { enableCompileCache?(folder: string): unknown };
  if (!enableCompileCache || !process.getBuiltinModule) return;
  const { stateFolder } = await import("../system/state-folder.ts");
  const home = stateFolder(process.env);
  if (process.getBuiltinModule("node:fs").existsSync(home)) enableCompileCache(`${home}/compile-cache`);
}

async function start(): Promise<void> {
  const [, , command, agent = "", ...args] = process.argv;
  if (command === "hook" && /^(claude-code|codex|gemini)$/.test(agent) && "getBuiltinModule" in process) {
    // A CommonJS file loads sooner than a module does.
    const { runHook }: typeof import("./hook-start.ts") = module.createRequire(import.meta.url)(HOOK_START);
    await runHook(agent as AgentName, args);
  }
  await keepCompiledCode();
  await import("./bin.ts");
}

void start();
