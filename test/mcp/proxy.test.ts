import { request } from "node:http";
import { expect, test } from "vitest";
import { cleanEnv, httpServer, listed, listen, source } from "./support.ts";

test("an HTTP server is reached through the proxy that the environment names", async () => {
  const server = await httpServer("newer");
  const asked = [];
  // The name exists only for this proxy, which passes everything on to the server above.
  const proxy = await listen((incoming, outgoing) => {
    asked.push(incoming.url);
    const { host: _host, ...headers } = incoming.headers;
    const relayed = request(server.config.url, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(relayed.on("error", () => outgoing.destroy()));
  });
  const env = { ...cleanEnv, HTTP_PROXY: new URL(proxy.url).origin };
  const { names, problems } = await listed(source({ servers: { crm: { url: "http://crm.invalid/mcp" } }, env }));
  expect([problems, names.length > 0, new Set(asked)]).toEqual([[], true, new Set(["http://crm.invalid/mcp"])]);
});
