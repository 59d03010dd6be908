#!/usr/bin/env node
// An old Node reads this file before bin.ts can turn it away, so it has no top-level await.
import module from "node:module";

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

void keepCompiledCode().then(() => import("./bin.ts"));
