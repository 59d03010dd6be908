// What makes the built command start quickly. Neither changes what the code does.
import { existsSync } from "node:fs";

const IMPORT = /^import (?:\* as (\S+)|([\w$]+)?(?:, )?(?:\{ (.*) \})?) from ("node:(?!module")[^"]+");$/gm;

/**
 * Importing one of Node's own modules reads every export, which loads all that Node had put off: for `node:http`,
 * that is TLS, HTTP/2 and undici. `process.getBuiltinModule` does not.
 */
export const lazyBuiltIns = {
  name: "lazy-built-ins",
  renderChunk: (code) =>
    code
      .replace(IMPORT, (_, namespace, whole, names, specifier) => {
        const targets = [namespace ?? whole, names && `{ ${names.replaceAll(" as ", ": ")} }`].filter(Boolean);
        return targets
          .map((target) => `const ${target} = globalThis.process.getBuiltinModule(${specifier});`)
          .join(" ");
      })
      .replace(/\bawait import\(("node:[^"]+")\)/g, "globalThis.process.getBuiltinModule($1)"),
};

/**
 * Left alone, the bundler splits what `legato run` needs into some sixty files, and Node pays for each. This names a
 * module's chunk after those of the `roots` that import it, so there are only a few, and no root loads another's code.
 */
export function chunkByRoots(roots) {
  const missing = Object.values(roots).find((root) => !existsSync(root));
  if (missing) throw new Error(`${missing} is gone. Update the roots in scripts/build.mjs.`);
  let closures;
  return (id, graph) => {
    closures ??= Object.entries(roots).map(([name, root]) => [name, closureOf(root, graph)]);
    if (graph.getModuleInfo(id)?.isEntry) return null;
    return closures.flatMap(([name, modules]) => (modules.has(id) ? name : [])).join("-") || null;
  };
}

function closureOf(root, graph) {
  const modules = new Set([root]);
  for (const id of modules) for (const imported of graph.getModuleInfo(id)?.importedIds ?? []) modules.add(imported);
  return modules;
}
