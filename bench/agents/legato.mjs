// As it comes: every built-in tool, with policy, snapshots and the journal in SQLite on disk.
import { job, KEY } from "./job.mjs";

const { createModel, createRuntime } = await import(job.library);
const runtime = createRuntime({
  model: createModel("compatible/scripted", { baseUrl: job.url, apiKey: KEY }),
  workspace: process.cwd(),
  policy: { mode: job.commands ? "auto" : "edit" },
  flow: job.flow,
});
const run = job.resume ? runtime.resume("bench") : runtime.run(job.prompt, { session: "bench" });
for await (const _event of run);
const { status, error } = await run.result;
if (status !== "done") throw new Error(`The run ended as ${status}: ${error?.message}`);
await runtime.close();
process.exit();
