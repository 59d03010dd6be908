import { defineConfig } from "tsdown";

export default defineConfig({
  entry: { index: "src/index.ts", testing: "src/testing/index.ts", "ai-sdk": "src/ai-sdk.ts", cli: "src/cli/bin.ts" },
  target: "node20",
  fixedExtension: false,
  dts: true,
  checks: { pluginTimings: false },
  logLevel: "warn",
});
