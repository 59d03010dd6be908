import { expect, test } from "vitest";
import { httpServer } from "../mcp/support.ts";
import { write } from "../support/harness.ts";
import { serverHarness } from "./support.ts";

const PACK = `export default { name: "refund", description: "Pays\\n money back.", risk: "write", inputSchema: {}, execute: () => "Paid." };`;

test("a rollback is partial while a call was kept or has no undo, and taking one back leaves the one before", async () => {
  const three = (name: string) => [...[1, 2, 3].map((n) => write(`${name}${n}.md`, "text\n")), "Done."];
  const h = await serverHarness([
    three("a"),
    [write("d.md", "4\n"), { call: "refund", args: {} }],
    "Done.",
    three("b"),
  ]);
  h.home.put("shop.mjs", PACK);
  await h.setTenant("acme", { tools: ["./shop.mjs"], rules: [{ id: "refunds", tool: "refund", decision: "allow" }] });
  async function after(session: string, request: object) {
    await h.admin.rollback(session, request);
    const { status, rollback } = await h.admin.session(session);
    expect((await h.admin.sessions({ status })).sessions).toContainEqual(expect.objectContaining({ session }));
    return { status, ...rollback };
  }

  const { session } = await h.admin.run();
  const partly = { status: "partly-rolled-back", undone: ["c3"], kept: ["c1", "c2"], left: [] };
  expect(await after(session, { to: "c2" })).toEqual(partly);
  expect(await after(session, {})).toEqual({ status: "rolled-back", undone: ["c1", "c2", "c3"], kept: [], left: [] });
  expect(await after(session, { undo: true })).toEqual(partly);
  expect(await after(session, { undo: true })).toEqual({ status: "done" });

  const paid = await h.admin.run();
  expect(await after(paid.session, {})).toEqual({
    status: "partly-rolled-back",
    undone: ["c1"],
    kept: [],
    left: ["c2"],
  });
  await h.admin.run({ session: paid.session });
  expect(await h.admin.session(paid.session)).not.toHaveProperty("rollback");
  expect(await after(paid.session, { to: "c4" })).toMatchObject({
    undone: ["c1", "c5"],
    kept: ["c3", "c4"],
    left: ["c2"],
  });
});

test("an admin can list the tools that the tenant's runs get, and is told of a source that is missing", async () => {
  const [mock, h] = [await httpServer("newer"), await serverHarness(() => "Done.")];
  h.home.put("shop.mjs", PACK);
  const settings = { tools: ["./shop.mjs"], mcpServers: { shop: mock.config }, flow: "native" };
  for (const workspaces of [true, false]) {
    await h.setTenant("acme", { ...settings, workspaces });
    await h.admin.run();
    const { tools, problems } = await h.admin.tools();
    const offered = h.provider.requests
      .at(-1)
      .tools.filter((name) => !["finish", "redo", "continue_call"].includes(name));
    expect([tools.map(({ name }) => name).sort(), problems]).toEqual([offered.sort(), []]);
    expect(tools).toContainEqual({ name: "refund", source: "pack", description: "Pays money back.", isStopped: false });
    expect(tools).toContainEqual(expect.objectContaining({ name: "mcp__shop__echo", source: "mcp" }));
  }
  await expect((await h.clientOf("ada", ["member"])).tools()).rejects.toMatchObject({ status: 403 });

  await h.setTenant("acme", { tools: ["./shop.mjs", "./absent.mjs"] });
  const { tools, problems } = await h.admin.tools();
  expect([tools[0].name, problems]).toEqual(["refund", [expect.stringContaining("absent.mjs")]]);
  expect(problems[0]).not.toContain(h.home.root);
});
