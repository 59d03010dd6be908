// One runtime inside a web server of your own: each request is a run for one customer, streamed as it goes.
//   node examples/web-server.mjs [port]
//   curl -N -H "x-customer: c-17" -d "Where is order 7?" http://127.0.0.1:8787/
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createRuntime, defineTool, sqliteStore } from "legato-runtime";
import { modelOr } from "./model.mjs";

const LONGEST_PROMPT_BYTES = 10_000;
const orders = new Map([[7, { customer: "c-17", status: "shipped" }]]);

const findOrder = defineTool({
  name: "find_order",
  description: "Look one of the customer's orders up.",
  inputSchema: { type: "object", properties: { id: { type: "integer" } }, required: ["id"] },
  risk: "read",
  // Whose orders these are comes from the request, never from the model.
  execute: ({ id }, { principal }) =>
    orders.get(id)?.customer === principal.user ? orders.get(id).status : "no such order",
});

const { model } = await modelOr(({ text: told }) => {
  const [status] = /shipped|no such order/.exec(told) ?? [];
  return status ? `Order 7: ${status}.` : [{ call: "find_order", args: { id: 7 } }];
});
const runtime = createRuntime({
  model,
  store: sqliteStore(":memory:"),
  instructions: "You answer customers' questions about their orders.",
  tools: [findOrder],
  limits: { maxRounds: 10, maxTokens: 50_000 },
});

const server = createServer(async (request, response) => {
  // A stand-in for your own sign-in.
  const user = request.headers["x-customer"];
  if (!user) return response.writeHead(401).end("Say who you are, in x-customer.\n");
  if (!(request.headers["content-length"] <= LONGEST_PROMPT_BYTES))
    return response.writeHead(400).end("Send a short question.\n");

  const hungUp = new AbortController();
  response.on("close", () => hungUp.abort());
  response.setHeader("content-type", "text/plain; charset=utf-8");
  try {
    const run = runtime.run(await text(request), { principal: { user }, abortSignal: hungUp.signal });
    for await (const event of run) if (event.type === "text") response.write(event.text);
    response.end((await run.result).status === "done" ? "\n" : "\nSorry, that did not work.\n");
  } catch (error) {
    response.writeHead(400).end(`${error.message}\n`);
  }
});
server.listen(Number(process.argv[2] ?? 8787), "127.0.0.1", () =>
  console.log(`http://127.0.0.1:${server.address().port}/`),
);
