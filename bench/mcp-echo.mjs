// An MCP server on the official SDK. With no arguments it has one tool. Given a command, it is a bare proxy to that server.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const [command, ...args] = process.argv.slice(2);
const upstream = command && new Client({ name: "proxy", version: "1" }, { versionNegotiation: { mode: "auto" } });
await upstream?.connect(new StdioClientTransport({ command, args }));
const echo = { name: "echo", inputSchema: { type: "object", properties: { text: { type: "string" } } } };

serveStdio(() => {
  const server = new Server({ name: "echo", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => ({ tools: [echo] }));
  server.setRequestHandler("tools/call", ({ params }) =>
    upstream
      ? upstream.callTool({ name: params.name, arguments: params.arguments }, { toolDefinition: echo })
      : { content: [{ type: "text", text: params.arguments.text }] },
  );
  return server;
});
