import fs from "node:fs";
import { stopWords } from "../../../core/wording/commands.ts";
import { attempt } from "../../disk.ts";
import type { SandboxLimits } from "../limits.ts";

const everyMs = 200;

/**
 * Holds a whole sandbox to its limits on memory and processes, until the function returned is called. The kernel's own
 * limits would not do: that on memory is per process, that on processes spares root, and cgroups need privileges.
 */
export function watch(pid: number, limits: SandboxLimits, onExcess: (why: string) => void): () => void {
  const proc = `/proc/${pid}/root/proc`;
  const check = () => {
    const processes = fs.readdirSync(proc).filter((name) => /^\d+$/.test(name));
    if (processes.length > limits.processes) return onExcess(stopWords.processes(limits.processes));
    // Forked workers share pages, which only the slower count divides among them.
    const isOver = (file: string, fields: RegExp) =>
      processes.reduce((sum, one) => sum + bytesIn(`${proc}/${one}/${file}`, fields), 0) > limits.memoryBytes;
    if (isOver("status", /^Rss(?:Anon|Shmem):\s*(\d+)/gm) && isOver("smaps_rollup", /^Pss:\s*(\d+)/gm)) {
      onExcess(stopWords.memory(limits.memoryBytes));
    }
  };
  const timer = setInterval(() => attempt(check), everyMs);
  return () => clearInterval(timer);
}

function bytesIn(file: string, fields: RegExp): number {
  let bytes = 0;
  attempt(() => {
    for (const [, kilobytes] of fs.readFileSync(file, "latin1").matchAll(fields)) bytes += Number(kilobytes) * 1024;
  });
  return bytes;
}
