import { expect, test } from "vitest";
import { bench } from "../eval/support.ts";
import { serverHarness } from "./support.ts";

test("a stop on a near miss of a tool's name is refused, over HTTP and on the command line", async () => {
  const h = await serverHarness(["Done."]);
  h.home.put("pack.mjs", 'export default [{ name: "refund", description: "", inputSchema: {}, execute() {} }];');
  await h.setTenant("acme", { tools: ["./pack.mjs"] });
  await expect(h.admin.stop({ tool: "Write_File" })).rejects.toThrow("Did you mean write_file?");
  await expect(h.admin.stop({ tool: "refunds" })).rejects.toMatchObject({ status: 400 });

  await h.admin.run();
  const operator = await bench([], {});
  operator.env.LEGATO_HOME = h.home.root;
  const { code, stderr } = await operator.legato("tenants", "stop", "acme", "--tool", "refunds");
  expect([code, stderr]).toEqual([2, expect.stringContaining("Did you mean refund?")]);
  expect((await h.admin.stop({ tool: "next_weeks_tool" })).stops).toMatchObject([{ tool: "next_weeks_tool" }]);
});
