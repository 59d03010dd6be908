import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import type { RecordedRequest, Reply } from "../../src/testing/index.ts";

export const PACK = fileURLToPath(new URL("exports.mjs", import.meta.url));

/** Another system, on loopback, whose exports end when a test says so. */
export async function exportService() {
  type Body = Record<string, unknown>;
  const service = {
    url: "",
    starts: [] as Body[],
    polls: [] as Body[],
    cancels: [] as Body[],
    status: { status: "running" } as object | Promise<object>,
    onStart: async (_body: Body) => {},
    finish() {
      service.status = { status: "done", output: "4,000 rows" };
    },
    /** Posts to the callback URL of the last export, by way of the node at `origin`. */
    async callBack(origin: string, body: unknown, change = (path: string) => path) {
      const { pathname } = new URL(String(service.starts.at(-1)?.callbackUrl));
      return (await fetch(origin + change(pathname), { method: "POST", body: JSON.stringify(body) })).status;
    },
    /** A scripted model that starts an export when it is asked to, and says whether it has heard the result. */
    model:
      (tool: string) =>
      (request: RecordedRequest): Reply =>
        request.text.includes("Export May.")
          ? [{ call: tool, args: { at: service.url } }]
          : request.text.includes("4,000 rows")
            ? "It has finished."
            : "Noted.",
  };
  const server = createServer(async (request, response) => {
    const body = (await json(request).catch(() => ({}))) as Body;
    const verb = request.url?.slice(1) as "start" | "poll" | "cancel";
    service[`${verb}s`].push(body);
    if (verb === "start") await service.onStart(body);
    const answers = { start: { id: "e1" }, poll: service.status, cancel: { status: "cancelled" } };
    response.end(JSON.stringify(await answers[verb]));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  service.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return service;
}
