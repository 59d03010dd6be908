import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { createMcpHandler, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { onTestFinished } from "vitest";
import { createAskingServer } from "./asking-server.mjs";
import { serve } from "./support.ts";

type Parts = { before?(input): Promise<unknown> };

export const askingProgram = (env = {}) => ({
  command: process.execPath,
  args: [join(import.meta.dirname, "asking-server.mjs")],
  env,
});

export async function askingOverHttp(era: "legacy" | "modern", parts: Parts = {}) {
  if (era === "modern")
    return { url: (await serve(createMcpHandler(() => createAskingServer({ era, ...parts })).fetch)).url };
  const sessions = new Map();
  const { url } = await serve(async (request) => {
    const known = sessions.get(request.headers.get("mcp-session-id"));
    if (known) return known.handleRequest(request);
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => void sessions.set(id, transport),
    });
    await createAskingServer({ era, ...parts }).connect(transport);
    return transport.handleRequest(request);
  });
  return { url };
}

/** A server of revision 2025-11-25 on stdio. Its program only pipes to this process, so that a test can pace it. */
export async function askingOverOldStdio(parts: Parts = {}) {
  const pipe = createServer((socket) => {
    socket.on("error", () => {});
    void createAskingServer({ era: "legacy", ...parts }).connect(new StdioServerTransport(socket, socket));
  }).listen(0, "127.0.0.1");
  await once(pipe, "listening");
  onTestFinished(() => void pipe.close());
  const program = `process.stdin.pipe(require("net").connect(${pipe.address().port}, "127.0.0.1")).pipe(process.stdout)`;
  return { command: process.execPath, args: ["-e", program] };
}
