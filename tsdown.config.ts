import { defineConfig } from "tsdown";

export default defineConfig({
  entry: {
    index: "src/index.ts",
    testing: "src/testing/index.ts",
    "ai-sdk": "src/ai-sdk.ts",
    client: "src/client/index.ts",
    cli: "src/cli/bin.ts",
    // A worker hands this file to Temporal, which runs it in a sandbox of its own.
    workflow: "src/server/temporal/workflow.ts",
  },
  target: "node20",
  fixedExtension: false,
  dts: true,
  // The OpenTelemetry packages are large on disk, so the little that is used is bundled into a chunk loaded on demand.
  deps: { onlyBundle: [/^@opentelemetry\//] },
  // Their ES builds, from which unused code can be dropped.
  inputOptions: {
    resolve: { mainFields: ["module", "main"], conditionNames: ["module", "import", "node", "default"] },
  },
  copy: [{ from: "node_modules/@opentelemetry/api/LICENSE", rename: "opentelemetry.LICENSE" }],
  checks: { pluginTimings: false },
  logLevel: "warn",
});
