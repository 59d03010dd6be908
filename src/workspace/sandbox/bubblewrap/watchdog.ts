import fs from "node:fs";
import { stopWords } from "../../../core/wording/commands.ts";
import { attempt } from "../../../system/errors.ts";
import { entriesOf } from "../host-paths.ts";
import type { SandboxLimits } from "../limits.ts";

const everyMs = 200;
const tmpfsType = 0x01021994;

/**
 * Holds a whole sandbox to its limits on memory and processes, until the function returned is called. The kernel's own
 * limits would not do: that on memory is per process, that on processes spares root, and cgroups need privileges.
 * The command's own folder, with each overlay's top `layer`, counts too, if it is in memory.
 */
export function watch(pid: number, layer: string, limits: SandboxLimits, onExcess: (why: string) => void): () => void {
  const proc = `/proc/${pid}/root/proc`;
  const check = () => {
    const processes = fs.readdirSync(proc).filter((name) => /^\d+$/.test(name));
    if (processes.length > limits.processes) return onExcess(stopWords.processes(limits.processes));
    const held = (file: string, fields: RegExp) =>
      processes.reduce((sum, one) => sum + bytesIn(`${proc}/${one}/${file}`, fields), 0);
    // The quick count is too high: forked workers share pages, and other commands share the layer's volume.
    const volume = fs.statfsSync(layer);
    const onVolume = volume.type === tmpfsType ? (volume.blocks - volume.bfree) * volume.bsize : 0;
    if (held("status", /^Rss(?:Anon|Shmem):\s*(\d+)/gm) + onVolume <= limits.memoryBytes) return;
    if (held("smaps_rollup", /^Pss:\s*(\d+)/gm) + (onVolume ? bytesUnder(layer) : 0) > limits.memoryBytes) {
      onExcess(stopWords.memory(limits.memoryBytes));
    }
  };
  const timer = setInterval(() => attempt(check), everyMs).unref();
  return () => clearInterval(timer);
}

function bytesIn(file: string, fields: RegExp): number {
  let bytes = 0;
  attempt(() => {
    for (const [, kilobytes] of fs.readFileSync(file, "latin1").matchAll(fields)) bytes += Number(kilobytes) * 1024;
  });
  return bytes;
}

function bytesUnder(folder: string): number {
  let bytes = 0;
  for (const entry of entriesOf(folder)) {
    const path = `${folder}/${entry.name}`;
    attempt(() => {
      bytes += entry.isDirectory() ? bytesUnder(path) : fs.lstatSync(path).blocks * 512;
    });
  }
  return bytes;
}
