import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "tsdown";
import type { simulate } from "../../src/testing/simulator/simulate.ts";

const root = resolve(import.meta.dirname, "../..");

/** A function to put in the place of one of the product's. */
export interface Replacement {
  /** Under `src/`. */
  module: string;
  /** A function that the module declares, exported or not, or `Class.prototype.method`. */
  name: string;
  make(real: never): unknown;
}

/**
 * Bundles the simulator once. A module can reassign its own functions, so each target's module is given an export that
 * does. The product has no hook for this, and the text of its functions does not matter.
 */
export async function mutatedSimulator(replacements: Replacement[]) {
  const setters = replacements
    .map(({ module, name }, index) => ({ path: join(root, "src", module), name, setter: `replace${index}` }))
    .filter(({ path }) => existsSync(path));
  const addSetters = (source: string, id: string) => {
    const added = setters
      .filter(({ path }) => path === resolve(id))
      .map(({ name, setter }) => `export function ${setter}(make) { ${name} = make(${name}); }`);
    return added.length > 0 ? [source, ...added].join("\n") : undefined;
  };

  // Under node_modules, a bundle finds the package's dependencies, and Node loads it as it is.
  mkdirSync(join(root, "node_modules/.cache"), { recursive: true });
  const folder = mkdtempSync(join(root, "node_modules/.cache/mutants-"));
  const exported = [{ path: join(root, "src/testing/simulator/simulate.ts"), setter: "simulate" }, ...setters];
  const entry = join(folder, "entry.js");
  writeFileSync(
    entry,
    exported.map(({ path, setter }) => `export { ${setter} } from ${JSON.stringify(path)};`).join("\n"),
  );
  const outDir = join(folder, "dist");
  const plugins = [{ name: "add-setters", transform: addSetters }];
  await build({
    config: false,
    cwd: root,
    entry,
    outDir,
    dts: false,
    fixedExtension: true,
    logLevel: "silent",
    plugins,
  });
  const bundle = await import(pathToFileURL(join(outDir, "entry.mjs")).href);

  return {
    simulate: bundle.simulate as typeof simulate,
    /** Runs `work` with the replacement in place. */
    async with<Result>(replacement: Replacement, work: () => Promise<Result>): Promise<Result> {
      const replace = bundle[`replace${replacements.indexOf(replacement)}`];
      let real: unknown;
      try {
        replace((found: unknown) => {
          real = found;
          return found;
        });
      } catch {
        // The module or the name is gone, which is reported next.
      }
      if (typeof real !== "function")
        throw new Error(`src/${replacement.module} declares no function ${replacement.name}. Update this mutant.`);
      replace(replacement.make);
      return work().finally(() => replace(() => real));
    },
    remove: () => rmSync(folder, { recursive: true }),
  };
}
