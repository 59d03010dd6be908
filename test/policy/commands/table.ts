import { readFileSync } from "node:fs";
import { join } from "node:path";

const load = (name: string) =>
  readFileSync(join(import.meta.dirname, name), "utf8")
    .split(/\r?\n/)
    .filter((line) => line && !line.startsWith("#"))
    .map((line) => line.replaceAll("␤", "\n"));

/** Both lists are model-labelled. A label says what the command does, whatever the analysis makes of it. */
export const reading = load("read-only.txt");
export const writing = load("writing.txt");
