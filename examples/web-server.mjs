// One runtime inside a web server of your own, serving a chat to `useChat` or an AG-UI client at /api/chat.
//   node examples/web-server.mjs [port]
//   curl -N -H "x-customer: c-17" http://127.0.0.1:8787/api/chat --json \
//     '{"id": "chat-1", "messages": [{"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Where is order 7?"}]}]}'
import { serve } from "@hono/node-server";
import { createRuntime, defineTool, sqliteStore } from "legato-runtime";
import { modelOr } from "./model.mjs";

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

function respond(request) {
  // A stand-in for your own sign-in.
  const user = request.headers.get("x-customer");
  if (!user) return new Response("Say who you are, in x-customer.\n", { status: 401 });
  return runtime.chat(request, { principal: { user }, onError: console.error });
}

serve({ fetch: respond, hostname: "127.0.0.1", port: Number(process.argv[2] ?? 8787) }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}/api/chat`),
);
