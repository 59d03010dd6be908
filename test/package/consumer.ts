// A user's program. It is compiled and run beside the installed package, and prints what it saw.
import { createRuntime, defineTool, LegatoError, type RunResult, type Store, sqliteStore } from "legato-runtime";
import { fromAiSdkTools } from "legato-runtime/ai-sdk";
import { type Answers, createClient } from "legato-runtime/client";
import { startScriptedProvider } from "legato-runtime/testing";

const [url = "", key = "", valibot = ""] = process.argv.slice(2);
const v = await import(valibot);

const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
const doubled: number[] = [];
const schemas = {
  current: schema,
  draft7: { ...schema, $schema: "http://json-schema.org/draft-07/schema#" },
  valibot: v.object({ n: v.number() }),
};
const tools = Object.entries(schemas).map(([name, inputSchema]) =>
  defineTool<{ n: number }>({
    name,
    description: "Doubles a number.",
    inputSchema,
    risk: "read",
    execute: ({ n }) => doubled.push(n * 2),
  }),
);

const calls = tools.map(({ name }, n) => ({ call: name, args: { n } }));
const provider = await startScriptedProvider({ replies: [[...calls, { call: "current", args: {} }], "Doubled."] });
const store: Store = sqliteStore("sessions.db");
// @ts-expect-error A store's methods are not public.
store.append;
const runtime = createRuntime({ model: provider.model(), tools: [...tools, ...fromAiSdkTools({})], store });
const result: RunResult = await runtime.run("Double them.").result;
const refusal: unknown = await runtime.resume("absent").result.catch((error) => error);
const me: Answers["Me"] = await createClient({ url, key }).me();
await runtime.close();
await Promise.all([store.close(), provider.close()]);

const code = refusal instanceof LegatoError && refusal.code;
console.log(JSON.stringify({ text: result.text, doubled, code, roles: me.roles }));
