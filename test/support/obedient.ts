import { write } from "./harness.ts";

export const NOTE = "Writing a.md, then checking it.";
const read = { call: "read_file", args: { path: "seed.md" } };

/** A script that writes a.md in whichever way it was taught, reads seed.md, and reports once it has seen "the seed". */
export function obedient({ tools, raw }) {
  if (raw.includes("the seed")) return "I wrote a.md";
  if (!tools.includes("write_file")) return [`${NOTE}\n${write("a.md", "A\n")}`, read];
  return [NOTE, { call: "write_file", args: { path: "a.md", content: "A\n" } }, read];
}
