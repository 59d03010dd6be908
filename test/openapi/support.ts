import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { createRuntime, type OpenApiOptions, openApiTools, type RuntimeOptions, sqliteStore } from "../../src/index.ts";
import { temporaryFolder } from "../support/harness.ts";

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
  bytes: Buffer;
}
type Answer = (response: ServerResponse, request: Received, index: number) => unknown;

export const json = (response: ServerResponse, value: unknown, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));

/** An HTTP server on loopback that keeps what it was sent. */
export async function mock(answer: Answer = (response) => json(response, { ok: true })) {
  const requests: Received[] = [];
  const server = createServer(async (request, response) => {
    const bytes = Buffer.concat(await request.toArray());
    const received = { method: request.method, url: request.url, headers: request.headers, body: String(bytes), bytes };
    answer(response, received, requests.push(received) - 1);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { host, url: `http://${host}`, requests };
}

export const documentOf = (paths: object, more: object = {}) => ({
  openapi: "3.0.3",
  info: { title: "Shop", version: "1.0" },
  paths,
  ...more,
});

/** A document whose one operation is the tool `op`. */
export const one = (method: string, path: string, operation: object = {}, more: object = {}) =>
  documentOf({ [path]: { [method]: { operationId: "op", ...operation } } }, more);

export const bodyOf = (schema: object, type = "application/json", more = {}) => ({
  requestBody: { required: true, content: { [type]: { schema, ...more } } },
});

type Setup = Partial<OpenApiOptions> & { answer?: Answer; runtime?: Partial<RuntimeOptions> };

/** A runtime with the document's tools, all allowed, whose calls go to a mock. */
export async function api(document: string | object, { answer, runtime: more, ...options }: Setup = {}) {
  const server = await mock(answer);
  const store = more?.store ?? sqliteStore(":memory:");
  const runtime = createRuntime({
    tools: [openApiTools({ name: "shop", document, baseUrl: server.url, env: {}, ...options })],
    policy: { rules: [{ id: "shop", tool: "api__shop__*", decision: "allow" }] },
    env: { LEGATO_HOME: temporaryFolder().root },
    ...more,
    store,
  });
  onTestFinished(() => runtime.close().then(() => store.close()));
  const session = runtime.session("s");
  const call = (args: object = {}, name = "op") => session.call(`api__shop__${name}`, args as never);
  return { ...server, runtime, session, call };
}

/** What the source lists. Nothing is called, so the base URL leads nowhere. */
export async function listed(document: string | object, options: Partial<OpenApiOptions> = {}) {
  const source = openApiTools({ name: "shop", document, baseUrl: "http://127.0.0.1:1", env: {}, ...options });
  const { tools, problems } = await source.list(new AbortController().signal);
  const schemas = tools.map(({ inputSchema }) => inputSchema["~standard"].jsonSchema.input());
  return { tools, problems, schemas, names: tools.map(({ name }) => name.replace("api__shop__", "")) };
}
