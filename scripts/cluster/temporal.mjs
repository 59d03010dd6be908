import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { freePort, isRunning } from "./postgres.mjs";

const { PATH = "", XDG_CACHE_HOME, HOME } = process.env;
/** Where scripts/test installs it. */
const CACHE = join(XDG_CACHE_HOME || join(HOME || "/tmp", ".cache"), "legato", "temporal");

export const TEMPORAL_REMEDY = `Install it with: micromamba create -y -p ${CACHE} -c conda-forge temporalio-cli`;

export function findTemporal() {
  return [...PATH.split(delimiter), join(CACHE, "bin")].map((folder) => join(folder, "temporal")).find(existsSync);
}

/** Temporal's development server on a free loopback port, with no web interface and no calls home. */
export async function startTemporal({ detached = false } = {}) {
  const program = findTemporal();
  if (!program) throw new Error(`Temporal is missing. ${TEMPORAL_REMEDY}`);
  const folder = mkdtempSync(join(tmpdir(), "legato-temporal-"));
  const port = await freePort();
  let child;

  async function start() {
    const args = [
      ...["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", String(port)],
      ...["--db-filename", join(folder, "temporal.db")],
      ...["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"],
      ...["--dynamic-config-value", "frontend.enableServerVersionCheck=false"],
    ];
    const env = { HOME: folder, TEMPORAL_VERSION_CHECK_DISABLED: "1" };
    child = spawn(program, args, { cwd: folder, env, detached, stdio: ["ignore", "pipe", "pipe"] });
    let log = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        log = (log + chunk).slice(-4000);
      });
    }
    while (!new RegExp(`Server: .*:${port}`).test(log)) {
      if (!isRunning(child)) throw new Error(`Temporal did not start:\n${log}`);
      await pause(20);
    }
  }

  async function crash() {
    if (!child || !isRunning(child)) return;
    child.kill("SIGKILL");
    await once(child, "exit");
  }

  async function stop() {
    await crash();
    rmSync(folder, { recursive: true, force: true });
  }

  await start().catch((error) => stop().then(() => Promise.reject(error)));
  return { address: `127.0.0.1:${port}`, crash, restart: () => crash().then(start), stop };
}
