// `npm start`: builds if the source is newer than the build, then runs the command line, by default the demo.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const built = Math.min(modified("dist/cli.js"), modified("dist/console/index.html"));
const isNewer = (folder) =>
  readdirSync(folder, { recursive: true }).some((name) => modified(join(folder, name)) > built);
if (["src", "console"].some(isNewer)) await import("./build.mjs");

// npm runs scripts in the package's folder, but the user means the one that they are in.
process.chdir(process.env.INIT_CWD ?? ".");
if (process.argv.length === 2) process.argv.push("demo");
await import("../dist/cli.js");
