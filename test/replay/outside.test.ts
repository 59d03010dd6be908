import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { temporaryFolder, write } from "../support/harness.ts";
import { legato, payments, recorder } from "./support.ts";

async function verdicts(source: string, policy: object, home?: string) {
  const file = temporaryFolder({ "new.yaml": JSON.stringify(policy) }).path("new.yaml");
  const { judged, different, unjudged } = (await legato(["replay", source, "--policy", file, "--json"], home)).json();
  expect(unjudged).toEqual([]);
  return [judged, ...different.map(({ call, was, now }) => `${call} ${was.decision} > ${now.decision}`)];
}

test("a session of outside calls replays, is judged by another policy, and is applied elsewhere", async () => {
  const { pay, paid } = payments();
  const rules = [{ id: "large", tool: "pay", when: "args.amount > 100", decision: "ask" }];
  const h = await recorder([], { tools: [pay], policy: { mode: "edit", approvals: "park", rules } });
  const session = h.runtime.session("ticket", { principal: { user: "u1", roles: ["intern"] } });
  await session.call("write_file", { path: "a", content: "1\n" });
  await session.call("pay", { amount: 250 }, { key: "k" });
  await h.runtime.approvals.approve("ticket", "c2", { by: "first" });
  await session.call("pay", { amount: 250 }, { key: "k" });
  expect([(await session.call("absent", {})).outcome, paid]).toEqual(["invalid", [{ amount: 250 }]]);
  await h.expectToReplay("ticket");

  const file = await h.exported("ticket");
  expect(await verdicts(file, { rules })).toEqual([2]);
  const interns = { id: "interns", tool: "pay", when: '"intern" in principal.roles && args.amount > 200' };
  expect(await verdicts(file, { rules: [{ ...interns, decision: "deny" }] })).toEqual([2, "c2 ask > deny"]);

  const copy = temporaryFolder();
  await legato(["replay", file, "--into", copy.root]);
  expect(readFileSync(copy.path("a"), "utf8")).toBe("1\n");

  writeFileSync(file, readFileSync(file, "utf8").replace('"approvers":1', '"approvers":2'));
  expect((await legato(["replay", file, "--json"])).json().divergence).toMatchObject({ recorded: "call.decided c2" });
});

test("a pasted reply is judged by another policy, and is applied elsewhere", async () => {
  const [home, workspace, copy] = [temporaryFolder({ reply: write("a", "1\n") }), temporaryFolder(), temporaryFolder()];
  await legato(["apply", "-C", workspace.root, "--mode", "edit", home.path("reply")], home.root);
  const [{ session }] = (await legato(["sessions", "--json"], home.root)).json();
  const rules = [{ id: "no", path: "a", decision: "deny" }];
  expect(await verdicts(session, { rules }, home.root)).toEqual([1, "c1 allow > deny"]);
  await legato(["replay", session, "--into", copy.root], home.root);
  expect(readFileSync(copy.path("a"), "utf8")).toBe("1\n");
});
