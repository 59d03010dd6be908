// What the peers need: a newer Node than Legato does, and their own packages.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

export const PEERS_NODE = 24;

const at = (path) => new URL(path, import.meta.url);

export const isNewEnough = (version) => Number.parseInt(version.replace("v", ""), 10) >= PEERS_NODE;

/** The program that LEGATO_BENCH_NODE names, if it runs and is new enough. */
export function otherNode() {
  const path = process.env.LEGATO_BENCH_NODE;
  try {
    return path && isNewEnough(execFileSync(path, ["--version"], { encoding: "utf8" })) ? path : undefined;
  } catch {
    return undefined;
  }
}

/** On first use, and again when the lock file changes. */
export function installPeers() {
  const [lock, installed] = [readFileSync(at("package-lock.json")), at("node_modules/.installed-lock")];
  if (existsSync(installed) && readFileSync(installed).equals(lock)) return;
  console.error("Installing the peers under bench/.");
  const args = ["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  execFileSync("npm", args, { cwd: at("."), stdio: ["ignore", 2, 2] });
  writeFileSync(installed, lock);
}
