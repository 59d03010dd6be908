#!/usr/bin/env node
// An old Node reads all of this file, and all that it imports by name, before it runs any: so no new syntax, and no import.
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);

if (major > 22 || (major === 22 && minor >= 13) || (major === 20 && minor >= 20)) import("./launch.ts");
else {
  process.stderr.write(
    `legato: Node ${process.versions.node} is not supported. Install Node 22.13 or later (or 20.20) from https://nodejs.org, or run \`nvm install 24\`.\n`,
  );
  process.exitCode = 2;
}
