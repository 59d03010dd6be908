import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that it also works behind a proxy that adds a path.
  base: "./",
  build: {
    outDir: "../dist/console",
    emptyOutDir: true,
    // The first with light-dark(), which the themes rest on.
    target: ["chrome123", "firefox120", "safari17.5"],
  },
  // For `npx vite console`, beside a running `legato serve`.
  server: { proxy: { "^/(v1|sign-in)": process.env.LEGATO_URL ?? "http://127.0.0.1:7420" } },
});
