// Compiled beside the installed package and never run: arguments, outputs, context and answers are typed from schemas.
import {
  type AnyToolDefinition,
  createRuntime,
  defineTool,
  mcpTools,
  type Runtime,
  type ToolDefinition,
} from "legato-runtime";

/** Stands for a schema from zod or any other library that follows Standard Schema. */
declare function schema<Input, Output = Input>(): {
  "~standard": {
    version: 1;
    vendor: string;
    types?: { input: Input; output: Output };
    validate(value: unknown): { value: Output };
  };
};
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const same =
  <Expected>() =>
  <Actual>(_value: Actual, ..._proof: Same<Expected, Actual> extends true ? [] : [never]) => {};

export async function typedFromSchemas() {
  const refund = defineTool({
    name: "refund",
    description: "Refund an order.",
    inputSchema: schema<{ amount: number; currency?: string }, { amount: number; currency: string }>(),
    contextSchema: schema<{ shop: string }>(),
    execute: async ({ currency }, { context }) => ({ id: context.shop + currency.toLowerCase(), at: new Date() }),
    undo: (_input, _context, output) => same<{ id: string; at: string }>()(output),
  });
  const count = defineTool({
    name: "count",
    description: "",
    inputSchema: { type: "object" },
    execute: () => ({ output: 7, summary: "seven" }),
  });
  const runtime = createRuntime({ tools: [refund, count, mcpTools({ servers: {} })] });
  const session = runtime.session("ticket-7", { context: { shop: "north" } });

  const paid = await session.call("refund", { amount: 250 });
  if (paid.outcome === "ok") same<{ id: string; at: string }>()(paid.output);
  else same<string>()(paid.output);
  const counted = await session.call("count", {});
  if (counted.outcome === "ok") same<number>()(counted.output);
  const chosen: { name: string; input: unknown } = JSON.parse("{}");
  await session.call(chosen.name, chosen.input);
  await session.call("write_file", { path: "a" });
  // @ts-expect-error: the amount is a number
  await session.call("refund", { amount: "250" });
  // @ts-expect-error: the shop is text
  runtime.session("ticket-7", { context: { shop: 7 } });
  // @ts-expect-error: the same holds for a run
  runtime.run("Go.", { context: { shop: 7 } });

  const { output } = await runtime.run("Count.", { output: schema<{ total: number }>() }).result;
  same<{ total: number } | undefined>()(output);
  same<unknown>()((await runtime.run("Count.", { output: { type: "object" } }).result).output);

  const untyped: [Runtime, AnyToolDefinition[], ToolDefinition] = [runtime, [refund, count], count];
  createRuntime({ model: "a/b" }).run("Go.", { context: untyped });
  createRuntime({ tools: untyped[1] }).run("Go.", { context: 7 });
  createRuntime({ tools: [] }).run("Go.", { context: 7 });
  const old: ToolDefinition<{ a: string }> = defineTool({
    name: "a",
    description: "",
    inputSchema: schema<{ a: string }>(),
    execute: () => 1,
    undo: ({ a }) => a,
  });
  return defineTool<{ a: string }>({ ...old, execute: ({ a }) => a });
}
