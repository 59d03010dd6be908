// pi's agent core keeps nothing. This is its makers' harness for runs that outlive a process.
import { join } from "node:path";
import { BACKGROUND_CONTEXT as context } from "@earendil-works/chord/context";
import { createRegistry, defineExtension, defineTool, Harness } from "@earendil-works/pi-durable";
import { openNodeSqliteStorage } from "@earendil-works/pi-durable/storage/sqlite/node";
import { fileTool, job } from "./job.mjs";
import { models } from "./pi-models.mjs";

const execute = async (input) => ({ output: [{ type: "text", text: await fileTool.execute(input) }] });
const registry = createRegistry();
registry.install(defineExtension({ name: "files", tools: [defineTool({ ...fileTool, execute })] }));

const storage = await openNodeSqliteStorage(join(job.state, "session.sqlite"));
const settings = { toolExecution: "sequential", retry: { baseDelayMs: 1 } };
const harness = await Harness.open(storage, { models, registry, settings }, context);
const root = await harness.root(context, { agent: { model: { provider: "scripted", modelId: "scripted" } } });
// The same request id finds the submission again after a restart.
const submission = await root.submit({ type: "input", content: job.prompt, requestId: "bench" }, context);
const settled = await submission.wait(context);
if (settled.status !== "done") throw new Error(JSON.stringify(settled));
await harness.close(context);
process.exit();
