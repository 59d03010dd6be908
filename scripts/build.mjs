// tsdown's own command warns about Node 20 on every run, which Legato supports.
import { build } from "tsdown";

await build({ logLevel: "warn" });
