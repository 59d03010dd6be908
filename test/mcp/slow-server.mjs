// A server of only the newer generation. At its first start it reads nothing until the client has given up on its probe.
import { appendFileSync, readFileSync } from "node:fs";
import { PassThrough } from "node:stream";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { createServer } from "./server.mjs";

let isAsleep = readFileSync(process.env.LOG, "utf8") === "";
appendFileSync(process.env.LOG, "start\n");
const input = new PassThrough();
let unread = "";
process.stdin.on("data", (chunk) => {
  unread += chunk;
  isAsleep &&= !unread.includes('"initialize"');
  if (isAsleep) return;
  input.write(unread);
  unread = "";
});
serveStdio(() => createServer({ state: {} }), {
  legacy: "reject",
  transport: new StdioServerTransport(input, process.stdout),
});
