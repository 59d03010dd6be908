import { appendFileSync, readFileSync } from "node:fs";

const tool = (name, risk, execute) => ({
  name,
  description: `The shop's ${name}.`,
  inputSchema: { type: "object", properties: { order: { type: "integer" }, card: { type: "string" } } },
  risk,
  execute,
});
const logged =
  (name) =>
  (args, { env, context }) => {
    appendFileSync(env.SHOP_LOG, `${name} ${args.order}${context ? ` ${JSON.stringify(context)}` : ""}\n`);
    return { done: name };
  };

export default [
  tool("find", "read", ({ order }) => ({ order, status: "shipped" })),
  tool("refund", "write", logged("refund")),
  tool("cancel", "write", logged("cancel")),
  tool("charge", "write", logged("charge")),
  tool("erase", "write", logged("erase")),
  tool("broken", "read", () => {
    throw new Error("ENOENT /srv/shop/internal.db");
  }),
  {
    ...tool("export", "write", () => ({ job: "e-1", message: "Exporting." })),
    job: {
      pollEveryMs: 20,
      poll: (_handle, { env }) =>
        readFileSync(env.SHOP_LOG, "utf8").includes("exported")
          ? { status: "done", output: "export.zip" }
          : { status: "running" },
    },
  },
  { ...tool("ship", "write", () => new Promise(() => {})), timeoutMs: 20 },
];
