import { expect, test } from "vitest";
import { write } from "../support/harness.ts";
import { serverHarness } from "./support.ts";

/** A member's session that has written a file and placed an order, whose undo leaves a file in the server's home. */
async function ordered(rules: object[] = []) {
  const h = await serverHarness([
    [write("a.md", "one\n"), { call: "order", args: {} }],
    "Done.",
    [write("b.md", "two\n"), "Done."],
  ]);
  h.home.put(
    "shop.mjs",
    `import { appendFileSync } from "node:fs";
    export default { name: "order", description: "Orders.", risk: "write", inputSchema: {}, execute: () => "Ordered.",
      undo: () => appendFileSync(new URL("cancelled", import.meta.url), "x") };`,
  );
  const allowed = { id: "orders", tool: "order", decision: "allow" };
  await h.setTenant("acme", { tools: ["./shop.mjs"], rules: [allowed, ...rules] });
  const ada = await h.clientOf("ada", ["member"]);
  const { session, outcomes } = await ada.run();
  expect(outcomes).toEqual(["ok", "ok"]);
  return { ...h, ada, session, cancelled: () => (h.home.has("cancelled") ? h.home.read("cancelled").length : 0) };
}

test("a rollback is refused while one of its tools or the tenant is stopped, and works once that is lifted", async () => {
  const h = await ordered();
  const cases = [
    [{ tool: "order" }, ["c2"]],
    [{ tool: "write_*" }, ["c1"]],
    [{ tenant: true }, ["c1", "c2"]],
  ] as const;
  for (const [stop, calls] of cases) {
    await h.admin.stop({ ...stop, reason: "Incident." });
    const refused = calls.map((call) => ({ call, rule: "stop", reason: expect.stringContaining("Incident.") }));
    for (const dryRun of [true, false])
      expect(await h.ada.rollback(h.session, { dryRun })).toMatchObject({ status: "refused", refused });
    await h.admin.liftStop("tool" in stop ? stop.tool : undefined);
  }
  expect([h.cancelled(), h.has("a.md")]).toEqual([0, true]);
  expect(await h.ada.rollback(h.session)).toMatchObject({ status: "done" });
  expect([h.cancelled(), h.has("a.md")]).toEqual([1, false]);

  const { session } = await h.ada.run({ dryRun: true });
  await h.admin.stop({ tool: "write_file" });
  await expect(h.ada.review(session)).rejects.toMatchObject({ status: 403 });
  expect(h.has("b.md")).toBe(false);
});

test("a rollback needs a fresh preview to be forced, and an approver where a rule asks", async () => {
  const h = await ordered([{ id: "cancelling", tool: "order", when: "undo", decision: "ask" }]);
  const { session } = h;
  expect(await h.ada.rollback(session)).toMatchObject({ status: "refused", refused: [{ rule: "cancelling" }] });

  const look = async () => (await h.admin.rollback(session, { dryRun: true })).previewId;
  const previewId = await look();
  h.put("a.md", "mine\n");
  await expect(h.admin.rollback(session, { force: true })).rejects.toMatchObject({ status: 400 });
  await expect(h.admin.rollback(session, { force: true, previewId })).rejects.toMatchObject({
    status: 409,
    code: "stale-preview",
  });
  expect([h.cancelled(), h.read("a.md")]).toEqual([0, "mine\n"]);
  expect(await h.admin.rollback(session, { force: true, previewId: await look() })).toMatchObject({ status: "done" });
});
