import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { describe, onTestFinished, vi } from "vitest";
import { isRunning } from "../../scripts/cluster/postgres.mjs";
import { temporaryFolder } from "../support/harness.ts";
import { describeMissing, freePort, type PostgresServer } from "../support/postgres.ts";

const PROGRAM = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "pgbouncer"))
  .find(existsSync);

/** The suite once for each pool mode. `pooled` gives the URL of an empty database behind a PgBouncer of the test's own. */
export function describePgBouncer(server: () => PostgresServer, suite: (pooled: () => Promise<string>) => void): void {
  if (!PROGRAM) {
    describeMissing("through PgBouncer", "PgBouncer. Install it with: sudo apt-get install pgbouncer");
    return;
  }
  describe.each(["session", "transaction"])("through PgBouncer in %s mode", (mode) =>
    suite(async () => startPgBouncer(PROGRAM, mode, await server().createDatabase())),
  );
}

/** Apart from the mode, and where to listen and connect, it has its default settings. */
async function startPgBouncer(program: string, mode: string, databaseUrl: string): Promise<string> {
  const url = new URL(databaseUrl);
  const [folder, port] = [temporaryFolder(), await freePort()];
  const settings = [
    `[databases]\n* = host=127.0.0.1 port=${url.port}`,
    `[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =`,
    `auth_file = ${folder.path("users.txt")}\npool_mode = ${mode}\n`,
  ];
  writeFileSync(folder.path("pgbouncer.ini"), settings.join("\n"));
  writeFileSync(folder.path("users.txt"), `"${url.username}" "${url.password}"\n`);
  chmodSync(folder.root, 0o755);
  // It refuses to run as root.
  const user = process.getuid?.() === 0 ? ["--user", "nobody"] : [];
  const child = spawn(program, [...user, folder.path("pgbouncer.ini")], {
    env: {},
    stdio: ["ignore", "ignore", "pipe"],
  });
  onTestFinished(async () => {
    if (isRunning(child) && child.kill("SIGKILL")) await once(child, "exit");
  });
  let log = "";
  child.stderr.on("data", (chunk) => {
    log = (log + chunk).slice(-4000);
  });
  await vi.waitUntil(() => log.includes("process up") || !isRunning(child), { timeout: 30_000, interval: 5 });
  if (!isRunning(child)) throw new Error(`PgBouncer did not start:\n${log}`);
  url.port = String(port);
  return url.href;
}
