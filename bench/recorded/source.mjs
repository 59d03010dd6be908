// The package has no way to replace its sandbox, so the replay is given a bundle of the source.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "tsdown";

const root = fileURLToPath(new URL("../..", import.meta.url));
const EXPORTS = {
  wireRuntime: "runtime.ts",
  "analyseCommand, fileEditsOf, mayHideFailure": "policy/commands/index.ts",
  memoryStore: "testing/simulator/memory-store.ts",
};

export async function loadSource() {
  // Under node_modules, a bundle finds the package's dependencies.
  const folder = join(root, "node_modules/.cache/bench-source");
  mkdirSync(folder, { recursive: true });
  const [entry, outDir] = [join(folder, "entry.js"), join(folder, "dist")];
  const from = (path) => JSON.stringify(join(root, "src", path));
  const lines = Object.entries(EXPORTS).map(([names, path]) => `export { ${names} } from ${from(path)};`);
  writeFileSync(entry, lines.join("\n"));
  await build({ config: false, cwd: root, entry, outDir, dts: false, fixedExtension: true, logLevel: "silent" });
  return import(pathToFileURL(join(outDir, "entry.mjs")).href);
}
