// A hook starts twice for each of an agent's calls, so it does not load the rest of the command line. It runs one script,
// from compiled code that is kept in the state folder, which Node 20 cannot do for modules.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Script } from "node:vm";
import type { AgentName } from "../hooks/agents/names.ts";
import { attempt } from "../system/errors.ts";
import { stateFolder } from "../system/state-folder.ts";

/** V8 compiles a function when it is first called, so the cache is written again after the first few kinds of event. */
const TIMES_WRITTEN = 8;

/** Ends the process, unless the full program must take over. */
export async function runHook(agent: AgentName, args: string[]): Promise<void> {
  const filename = fileURLToPath(new URL("hook-main.cjs", import.meta.url));
  // The build makes it one function, in ASCII, with its hash on the first line.
  const source = readFileSync(filename, "latin1");
  const build = source.slice(3, source.indexOf("\n"));
  const cacheFile = join(stateFolder(process.env), "compile-cache", `hook-${process.version}-${process.arch}`);
  // The file holds the build's hash, a byte that counts its writings, and the code.
  let cache: Buffer | undefined;
  attempt(() => {
    const found = readFileSync(cacheFile);
    if (found.toString("latin1", 0, build.length) === build) cache = found.subarray(build.length);
  });
  const script = new Script(source, { filename, cachedData: cache?.subarray(1) });
  // On Node 20, libsql has a whole diagnostic report made to tell glibc from musl, and then asks ldd all the same.
  if (process.arch !== "arm" && existsSync("/usr/bin/ldd")) process.report.getReport = () => ({});
  const exported = {} as typeof import("./hook-main.ts");
  script.runInThisContext()(exported, lazily(createRequire(filename)), filename);
  const exitCode = await exported.main(agent, args);

  const written = script.cachedDataRejected ? 0 : (cache?.[0] ?? 0);
  if (written < TIMES_WRITTEN)
    attempt(() =>
      keep(cacheFile, Buffer.concat([Buffer.from(build), Buffer.of(written + 1), script.createCachedData()])),
    );
  // The answer has been written, and Node's own shutdown would add a twentieth to the hook's time.
  if (exitCode !== undefined) process.exit(exitCode);
}

/** Most events start no program, and loading the module for that is slow. */
function lazily(require: NodeJS.Require) {
  const childProcess = new Proxy({}, { get: (_none, key) => require("node:child_process")[key] });
  return (name: string) => (name === "node:child_process" ? childProcess : require(name));
}

/** V8 trusts what it is given, so the file appears whole or not at all. The store makes the state folder itself. */
function keep(file: string, bytes: Buffer): void {
  attempt(() => mkdirSync(dirname(file)));
  writeFileSync(`${file}.${process.pid}`, bytes, { flush: true });
  renameSync(`${file}.${process.pid}`, file);
}
