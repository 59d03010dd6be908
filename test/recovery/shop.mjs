// An application on the built library, to be killed. Its tools write to a ledger, which stands for the outside world.
import { appendFileSync, existsSync, readFileSync } from "node:fs";

const job = JSON.parse(process.argv[2]);
const { createModel, createRuntime, defineTool, sqliteStore } = await import(job.library);

const ledger = () =>
  existsSync(job.ledger) ? readFileSync(job.ledger, "utf8").trim().split("\n").map(JSON.parse) : [];

function dieAt(point) {
  if (job.dieAt === point) process.kill(process.pid, "SIGKILL");
}

function note(event, { idempotencyKey } = {}) {
  dieAt(`before ${event}`);
  appendFileSync(job.ledger, `${JSON.stringify({ event, key: idempotencyKey })}\n`);
  dieAt(`after ${event}`);
}

const order = defineTool({
  name: "order",
  version: job.version,
  description: "Places an order.",
  inputSchema: { type: "object", properties: { item: { type: "string" } }, required: ["item"] },
  recovery: job.recovery,
  execute({ item }, context) {
    note(`order ${item}`, context);
    return `Ordered ${item}.`;
  },
  reconcile({ item }, context) {
    note(`reconcile ${item}`, context);
    if (job.cannotTell) throw new Error("The order service is down.");
    const placed = ledger().some(({ event, key }) => event === `order ${item}` && key === context.idempotencyKey);
    return placed && `Found the order for ${item}.`;
  },
  undo: ({ item }, context) => note(`cancel ${item}`, context),
});

const store = sqliteStore(job.store, { leaseMs: job.leaseMs });
const runtime = createRuntime({
  model: createModel("anthropic/scripted", { baseUrl: job.url, apiKey: "dummy-key" }),
  workspace: job.workspace,
  policy: { mode: "edit" },
  tools: [order],
  store,
  onApproval({ call, args }) {
    dieAt(`approval of ${args.item}`);
    console.log(JSON.stringify({ type: "asked", call, item: args.item }));
    return job.deny === args.item ? { decision: "deny", note: `no ${args.item} today` } : true;
  },
});

const { command, session } = job;
if (command === "rollback") console.log(JSON.stringify(await runtime.rollback(session)));
else {
  const run = command === "resume" ? runtime.resume(session) : runtime.run(job.prompt ?? "Do the task.", { session });
  for await (const event of run) console.log(JSON.stringify(event));
}
await store.close();
