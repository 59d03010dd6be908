import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { isRunning, startPostgres } from "./postgres.mjs";
import { startTemporal } from "./temporal.mjs";

const BUILT = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));

/**
 * PostgreSQL, Temporal and a folder that stands for the shared volume, all on this machine and all thrown away by `stop`.
 * `serve` and `worker` add processes, each with a state folder of its own, and with `flags` and `env`.
 */
export async function startCluster({ flags = [], env = {}, cli = BUILT, detached = false, onLog = () => {} } = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "legato-cluster-")));
  const services = await Promise.allSettled([startPostgres({ detached }), startTemporal({ detached })]);
  const [postgres, temporal] = services.map(({ value }) => value);
  const children = [];

  async function stop() {
    await Promise.all(children.filter(isRunning).map((child) => child.kill("SIGKILL") && once(child, "exit")));
    await Promise.all([postgres?.stop(), temporal?.stop()]);
    rmSync(folder, { recursive: true, force: true });
  }
  const failure = services.find(({ status }) => status === "rejected");
  if (failure) return stop().then(() => Promise.reject(failure.reason));

  const [databaseUrl, workspaces] = [await postgres.createDatabase(), join(folder, "workspaces")];
  // None of the user's own settings for another Temporal apply here.
  const own = Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith("TEMPORAL_")));
  const shared = { LEGATO_DATABASE_URL: databaseUrl, LEGATO_TEMPORAL: temporal.address, LEGATO_WORKSPACES: workspaces };

  /** Resolves once the process is ready, with what it then printed. */
  async function launch(command, more = []) {
    const name = `${command}-${children.length + 1}`;
    const args = [cli, command, "--json", "--host", "127.0.0.1", "--port", "0", ...flags, ...more];
    const options = { env: { ...own, ...shared, LEGATO_HOME: join(folder, name) }, detached };
    const child = spawn(process.execPath, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
    children.push(child);
    const log = [];
    createInterface(child.stderr).on("line", (line) => {
      if (log.push(line) > 1000) log.shift();
      onLog(name, line);
    });
    const exited = once(child, "close").then(([code]) => code);
    const ready = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
    if (!Array.isArray(ready)) throw new Error(`${name} did not start:\n${log.join("\n")}`);
    return { ...JSON.parse(ready[0]), name, child, log, exited };
  }

  return {
    ...{ postgres, temporal, databaseUrl, workspaces, folder, stop },
    serve: (more) => launch("serve", more),
    worker: (more) => launch("worker", more),
  };
}
