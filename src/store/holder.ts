import { readFileSync, readlinkSync } from "node:fs";
import { hostname, userInfo } from "node:os";
import { processExists } from "../system/processes.ts";

/** The process that holds a lease. The optional fields are known on Linux only. */
export interface Holder {
  user: string;
  host: string;
  pid: number;
  /** Stays the same across reboots. */
  machine?: string;
  boot?: string;
  /** The pid and time namespaces, outside which `pid` and `started` mean nothing. */
  namespaces?: string;
  /** Clock ticks from boot to the start of the process, which tell it from a later one with the same pid. */
  started?: string;
}

export function thisProcess(): Holder {
  const self = { user: optional(() => userInfo().username) ?? "an unknown user", host: hostname(), pid: process.pid };
  // A /proc that belongs to another pid namespace would describe the wrong processes.
  const ownProc = optional(() => readlinkSync("/proc/self")) === String(process.pid);
  const namespaces = ["pid", "time"].map((kind) => optional(() => readlinkSync(`/proc/self/ns/${kind}`)) ?? "");
  return {
    ...self,
    machine: readLine("/etc/machine-id"),
    boot: readLine("/proc/sys/kernel/random/boot_id"),
    namespaces: namespaces.join("") || undefined,
    started: ownProc ? statusOf(process.pid)?.started : undefined,
  };
}

/** True only when `observer` can be sure. In any doubt the holder keeps its lease until that runs out. */
export function isDead(holder: Holder, observer: Holder): boolean {
  if (holder.host !== observer.host) return false;
  if (holder.boot !== observer.boot) {
    return Boolean(holder.boot && observer.boot && holder.machine) && holder.machine === observer.machine;
  }
  if (holder.namespaces !== observer.namespaces) return false;
  if (!processExists(holder.pid)) return true;
  const status = holder.started && observer.started ? statusOf(holder.pid) : undefined;
  return status !== undefined && (status.zombie || status.started !== holder.started);
}

function statusOf(pid: number): { zombie: boolean; started: string | undefined } | undefined {
  const stat = readLine(`/proc/${pid}/stat`);
  if (!stat) return undefined;
  // The fields follow the program's name, which may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return { zombie: fields[0] === "Z" || fields[0] === "X", started: fields[19] };
}

function readLine(path: string): string | undefined {
  return optional(() => readFileSync(path, "utf8").trim()) || undefined;
}

function optional<T>(lookUp: () => T): T | undefined {
  try {
    return lookUp();
  } catch {
    return undefined;
  }
}
