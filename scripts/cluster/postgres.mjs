import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import pg from "pg";

/** A throwaway server on a free loopback port, with its data in a temporary folder. Ctrl-C misses a `detached` one. */
export async function startPostgres({ detached = false } = {}) {
  const binaries = findPostgres();
  if (!binaries) throw new Error("PostgreSQL is missing. Install it with: sudo apt-get install postgresql");
  const folder = mkdtempSync(join(tmpdir(), "legato-postgres-"));
  const account = unprivilegedAccount();
  if (account) chownSync(folder, account.uid, account.gid);
  const how = { ...account, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" } };
  let port;
  const urlOf = (database) => `postgres://legato:dummy-password@127.0.0.1:${port}/${database}`;
  let child;
  let databases = 0;

  async function start() {
    const settings = ["listen_addresses=127.0.0.1", `port=${port}`, "unix_socket_directories=", "fsync=off"];
    const args = ["-D", folder, ...settings.flatMap((setting) => ["-c", setting])];
    const server = spawn(join(binaries, "postgres"), args, { ...how, detached, stdio: ["ignore", "ignore", "pipe"] });
    child = server;
    let log = "";
    server.stderr.on("data", (chunk) => {
      log = (log + chunk).slice(-4000);
    });
    while (!log.includes("ready to accept connections")) {
      if (!isRunning(server)) throw new Error(`PostgreSQL did not start:\n${log}`);
      await pause(20);
    }
  }

  async function crash() {
    if (!child || !isRunning(child)) return;
    child.kill("SIGQUIT");
    await once(child, "exit");
  }

  async function stop() {
    await crash();
    rmSync(folder, { recursive: true, force: true });
  }

  try {
    const args = ["-D", folder, "--username=legato", "--auth=trust", "--encoding=UTF8", "--no-sync"];
    execFileSync(join(binaries, "initdb"), args, { ...how, stdio: "pipe" });
    // Nothing holds the port until the server starts, so it is chosen after the slow step.
    port = await freePort();
    await start();
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    port,
    async createDatabase() {
      const name = `test_${++databases}`;
      await queryPostgres(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    crash,
    restart: () => crash().then(start),
    stop,
  };
}

/** Runs SQL on a connection of its own. */
export async function queryPostgres(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    await client.query(sql);
  } finally {
    await client.end();
  }
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export function isRunning(child) {
  return child.exitCode === null && child.signalCode === null;
}

export function findPostgres() {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const hasServer = (folder) => ["initdb", "postgres"].every((name) => existsSync(join(folder, name)));
  return (
    versions.map((version) => join(debian, version, "bin")).find(hasServer) ??
    [outputOf("pg_config", "--bindir"), ...(process.env.PATH ?? "").split(delimiter)].filter(Boolean).find(hasServer)
  );
}

/** PostgreSQL refuses to run as root. */
function unprivilegedAccount() {
  if (process.getuid?.() !== 0) return undefined;
  const user = outputOf("id", "-u", "postgres") ? "postgres" : "nobody";
  return { uid: Number(outputOf("id", "-u", user)), gid: Number(outputOf("id", "-g", user)) };
}

function outputOf(program, ...args) {
  try {
    return execFileSync(program, args, { encoding: "utf8", stdio: "pipe" }).trim();
  } catch {
    return "";
  }
}
