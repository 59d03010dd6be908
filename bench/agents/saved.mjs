import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { job } from "./job.mjs";

/** For a library that leaves storage to its user. Synchronous and not flushed, so it is as early as a save can be. */
export function save(value) {
  writeFileSync(join(job.state, "next.json"), JSON.stringify(value));
  renameSync(join(job.state, "next.json"), join(job.state, "saved.json"));
}

export const load = () => JSON.parse(readFileSync(join(job.state, "saved.json"), "utf8"));
