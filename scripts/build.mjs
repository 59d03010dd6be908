// tsdown's own command warns about Node 20 on every run, which Legato supports.
import { fileURLToPath } from "node:url";
import { build as buildPackage } from "tsdown";
import { build as buildConsole } from "vite";

// In this order, since tsdown empties dist.
await buildPackage({ logLevel: "warn" });
await buildConsole({ root: fileURLToPath(new URL("../console", import.meta.url)), logLevel: "warn" });
