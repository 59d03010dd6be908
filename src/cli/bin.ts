#!/usr/bin/env node
import { main } from "./main.ts";

// A reader that goes away, such as `head`, must not kill the process in the middle of an effect.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

process.exitCode = await main(process.argv.slice(2), process);
