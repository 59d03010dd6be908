// tsdown's own command warns about Node 20 on every run, which Legato supports.
import { hash } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build as buildPackage } from "tsdown";
import { build as buildConsole } from "vite";
import { bundledNotices } from "./build/notices.mjs";
import { requiredPackages } from "./build/required.mjs";
import { chunkByRoots, lazyBuiltIns } from "./build/start-up.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const PUBLIC_ENTRIES = {
  index: "src/index.ts",
  testing: "src/testing/index.ts",
  "ai-sdk": "src/ai-sdk.ts",
  "openai-agents": "src/openai-agents.ts",
  client: "src/client/index.ts",
  chat: "src/chat/index.ts",
};
const notices = bundledNotices();

/** The OpenAPI parser loads its own copy of undici only to download a reference, which Legato never lets it do. */
const withoutSecondUndici = {
  name: "without-second-undici",
  resolveId: {
    filter: { id: /^undici$/ },
    handler: (id, importer) => (importer?.includes("json-schema-ref-parser") ? { id, external: true } : null),
  },
};

/** Bundles every package that is not among `dependencies` or `peerDependencies`. */
const bundle = ({ plugins = [], ...options }) =>
  buildPackage({
    config: false,
    cwd: root,
    target: "node20",
    fixedExtension: false,
    clean: false,
    dts: false,
    // Optional native add-ons, which their packages do without.
    deps: { onlyBundle: false, neverBundle: ["pg-native", "koffi"] },
    // ES builds come first, since unused code can be dropped from them.
    inputOptions: {
      preserveEntrySignatures: "allow-extension",
      resolve: { mainFields: ["module", "main"], conditionNames: ["module", "node", "default"] },
    },
    checks: { pluginTimings: false, ineffectiveDynamicImport: false },
    report: false,
    logLevel: "warn",
    plugins: [...plugins, notices.plugin],
    ...options,
  });

async function buildCode() {
  const required = requiredPackages(Object.keys(manifest.dependencies));
  const roots = {
    client: join(root, PUBLIC_ENTRIES.client),
    chat: join(root, PUBLIC_ENTRIES.chat),
    state: join(root, "src/system/state-folder.ts"),
    main: join(root, "src/cli/main.ts"),
    library: join(root, PUBLIC_ENTRIES.index),
    run: join(root, "src/cli/commands/run.ts"),
    tui: fileURLToPath(import.meta.resolve("@mariozechner/pi-tui")),
  };
  const groups = [{ name: chunkByRoots(roots) }];
  await bundle({
    entry: {
      ...PUBLIC_ENTRIES,
      cli: "src/cli/start.ts",
      // A worker hands this file to Temporal, which runs it in a sandbox of its own.
      workflow: "src/server/temporal/workflow.ts",
    },
    plugins: [required.plugin, lazyBuiltIns, withoutSecondUndici],
    outputOptions: { codeSplitting: { includeDependenciesRecursively: false, groups } },
  });
  await bundle({ entry: required.entries, format: "cjs", cjsDefault: false, outDir: "dist/vendor", minify: true });
  await buildHook();
}

/** One script with all that a hook event needs: see src/cli/hook-start.ts. */
async function buildHook() {
  const inlined = ["yaml", "picomatch", "unbash"].map((name) => [name, `${root}dist/vendor/${name}.cjs`]);
  const required = requiredPackages(Object.keys(manifest.dependencies), Object.fromEntries(inlined));
  await bundle({
    ...{ entry: { "hook-main": "src/cli/hook-main.ts" }, format: "cjs", cjsDefault: false, minify: true },
    plugins: [required.plugin],
    // With PostgreSQL or telemetry, the full program takes the event.
    deps: { onlyBundle: false, neverBundle: ["pg", /\/telemetry\.ts$/] },
    outputOptions: { codeSplitting: false },
  });
  await bundle({ entry: { "hook-start": "src/cli/hook-start.ts" }, format: "cjs", cjsDefault: false });
  const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const source = readFileSync(`${root}dist/hook-main.cjs`, "utf8").replace(/[\x80-\uffff]/g, escaped);
  const script = `(function (exports, require, __filename) {${source}\n})`;
  writeFileSync(`${root}dist/hook-main.cjs`, `// ${hash("sha256", script).slice(0, 16)}\n${script}`);
}

rmSync(`${root}dist`, { recursive: true, force: true });
await Promise.all([
  buildCode(),
  bundle({ entry: PUBLIC_ENTRIES, dts: { emitDtsOnly: true } }),
  buildConsole({
    root: `${root}console`,
    logLevel: "warn",
    plugins: [notices.plugin],
    build: { license: false, rolldownOptions: { checks: { pluginTimings: false } } },
  }),
]);
writeFileSync(`${root}dist/THIRD-PARTY-NOTICES.md`, notices.text());
