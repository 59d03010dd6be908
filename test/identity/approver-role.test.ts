import { describe, expect, test } from "vitest";
import { createRuntime, defineTool } from "../../src/index.ts";
import { connected, outcomeOf, overHttp } from "../gateway/support.ts";
import { collect, eventually, gate, serverHarness } from "../server/support.ts";
import { cliHarness } from "../support/cli.ts";
import { finished, harness, write } from "../support/harness.ts";
import { call, refused } from "./support.ts";

const ask = (id: string, terms: object = {}) => ({ id, tool: "refund", decision: "ask" as const, ...terms });
const FINANCE = ask("refunds", { approverRole: "finance" });
const ADA = { principal: { user: "ada", roles: ["finance"] } };

/** Ada's run, in which the model refunds 50. */
async function refunding(rules: object[], options: object = {}) {
  const paid: number[] = [];
  const refund = defineTool({
    ...{ name: "refund", description: "Refunds.", risk: "write" as const },
    inputSchema: { type: "object", properties: { amount: { type: "number" } } },
    execute: ({ amount }) => String(paid.push(amount)),
    undo: () => void paid.pop(),
  });
  const replies = [[call("refund", { amount: 50 })], "Done."];
  const h = await harness(replies, {
    tools: [refund],
    policy: { mode: "edit", rules, ...(!("onApproval" in options) && { approvals: "park" }) },
    ...options,
  });
  const { session, status } = await h.run("Refund.", ADA);
  const yes = (by: string, roles?: string[], more = {}) =>
    h.runtime.approvals.approve(session, "c1", { by, roles, ...more });
  return { ...h, paid, session, status, yes, resume: () => finished(h.runtime.resume(session)) };
}

describe("in the library", () => {
  test("only a named holder of the role can approve, an admin cannot, and no yes becomes a grant", async () => {
    const h = await refunding([FINANCE]);
    const listed = (roles: string[]) => h.runtime.approvals.list({ principal: { user: "fran", roles } });
    expect(await listed(["finance"])).toMatchObject([
      { approverRoles: [{ role: "finance", approvers: 1 }], scope: undefined },
    ]);
    expect(await listed(["legal"])).toEqual([]);
    for (const roles of [undefined, ["admin", "approver"], ["Finance"]])
      await expect(h.yes("root", roles)).rejects.toMatchObject({
        code: "forbidden",
        message: expect.stringContaining("role finance"),
      });
    // The principal's roles are not those of someone else whom it names.
    await expect(h.yes("root", undefined, ADA)).rejects.toMatchObject({ code: "forbidden" });
    await expect(h.yes(undefined, ["finance"])).rejects.toThrow("names nobody");
    await expect(h.yes("fran", "finance")).rejects.toThrow("must be a list");
    await expect(h.yes("fran", ["finance"], { scope: "always" })).rejects.toThrow("only this once");
    expect([(await h.resume()).status, h.paid]).toEqual(["needs-approval", []]);

    await h.runtime.approvals.approve(h.session, "c1", { principal: { user: "fran", roles: ["finance"] } });
    expect([(await h.resume()).status, h.paid]).toEqual(["done", [50]]);
  });

  test("onApproval must give the answerer's roles, whatever roles the run's own user has", async () => {
    for (const answer of [true, { decision: "allow", by: "fran" }, { decision: "allow", roles: ["finance"] }])
      expect(await refunding([FINANCE], { onApproval: () => answer })).toMatchObject({
        status: "needs-approval",
        paid: [],
      });
    const onApproval = ({ approverRoles }) => ({ decision: "allow", by: "fran", roles: [approverRoles[0].role] });
    expect(await refunding([FINANCE], { onApproval })).toMatchObject({ status: "done", paid: [50] });
  });

  test("every matching rule gets the holders that it asks for", async () => {
    const h = await refunding([{ ...FINANCE, approvers: 2 }, ask("law", { approverRole: "legal" })]);
    await expect(h.yes("root", ["approver"])).rejects.toThrow(
      "2 people with the role finance, and someone with the role legal",
    );
    await h.yes("fran", ["finance"]);
    await h.yes("FRAN", ["finance"]);
    expect(await h.yes("fay", ["finance"])).toMatchObject({ status: "waiting", approvedBy: ["fran", "fay"] });
    expect((await h.yes("fay", ["finance", "legal"])).status).toBe("approved");

    const mixed = await refunding([FINANCE, ask("two", { approvers: 2 })]);
    await mixed.yes("bo");
    expect((await mixed.yes("cy")).status).toBe("waiting");
    expect((await mixed.yes("fran", ["finance"])).status).toBe("approved");
  });

  test("an edit, an earlier yes and an earlier grant are no way round a role", async () => {
    const edited = await refunding([ask("all"), { ...FINANCE, when: "args.amount > 100" }]);
    await edited.yes("bo", ["approver"], { args: { amount: 5000 } });
    expect([(await edited.resume()).status, edited.paid]).toEqual(["needs-approval", []]);

    const h = await refunding([ask("refunds")]);
    await h.yes("bo", undefined, { scope: "always" });
    const stricter = createRuntime({ ...h.options, policy: { ...h.options.policy, rules: [FINANCE] } });
    expect([(await stricter.resume(h.session).result).status, h.paid]).toEqual(["needs-approval", []]);
    expect(await stricter.approvals.list()).toMatchObject([{ approvedBy: [], approverRoles: [{ role: "finance" }] }]);
    await stricter.close();
  });

  test("self is the call's own user alone, and their yes does not stand in for another rule's", async () => {
    const own = await refunding([ask("confirm", { approverRole: "self" })]);
    await expect(own.yes("bo", ["self", "admin"])).rejects.toThrow("needs a yes from ada");
    expect((await own.yes("ada")).status).toBe("approved");

    for (const other of [ask("large"), FINANCE]) {
      const h = await refunding([ask("confirm", { approverRole: "self" }), other]);
      expect((await h.yes("ada", ["finance"])).status).toBe("waiting");
      expect((await h.yes("fran", ["finance"])).status).toBe("approved");
      expect([(await h.resume()).status, h.paid]).toEqual(["done", [50]]);
    }
  });

  test("a user's own yes does not answer the question of the host's authorize either", async () => {
    const rules = [ask("confirm", { approverRole: "self" })];
    const h = await refunding([], { policy: { approvals: "park", rules, authorize: () => "ask" } });
    expect([(await h.yes("ada")).status, (await h.yes("bo")).status]).toEqual(["waiting", "approved"]);
  });

  test("undoing such a call takes the role too", async () => {
    const h = await refunding([FINANCE], { onApproval: () => ({ decision: "allow", by: "fran", roles: ["finance"] }) });
    const rollback = (roles: string[]) => h.runtime.rollback(h.session, { principal: { user: "root", roles } });
    expect([JSON.stringify(await rollback(["admin"])), h.paid]).toEqual([
      expect.stringContaining("role finance"),
      [50],
    ]);
    expect([(await rollback(["admin", "finance"])).status, h.paid]).toEqual(["done", []]);
  });

  test.each([
    [{ approverRole: "member" }, "every user"],
    [{ approverRole: "a b" }, "cannot name a role"],
    [{ approverRole: ["a", "b"] }, "must be text"],
    [{ approverRole: "self", approvers: 2 }, "second rule"],
    [{ approverRole: "finance", decision: "allow" }, "needs decision: ask"],
  ])("a rule with %j is refused", (terms, cause) => expect(refunding([ask("r", terms)])).rejects.toThrow(cause));
});

const NOTES = { id: "notes", path: "note.md", decision: "ask", approverRole: "finance" };

test("on the server, a holder lists and answers those questions and no others, and an admin can only deny", async () => {
  const hold = gate();
  const replies = [[write("other.md", "x\n")], [write("note.md", "x\n"), hold], "Done."];
  const h = await serverHarness(replies, { settings: { mode: "ask", rules: [{ ...NOTES, approvers: 2 }] } });
  const [ada, fran, fay] = await Promise.all([
    h.clientOf("ada", ["member"]),
    h.clientOf("fran", ["finance"]),
    h.clientOf("fay", ["finance"]),
  ]);
  const plain = await ada.run();
  // This run is still streaming, so the answers wait in its inbox.
  const run = await ada.start({ prompt: "Write the note." });
  await eventually(async () => expect((await fran.approvals()).approvals).toHaveLength(1));
  const [question] = (await fran.approvals()).approvals;
  expect(question).toMatchObject({ session: run.session, access: null, mayApprove: true, mayDeny: true });
  expect((await h.admin.approvals()).approvals.map(({ mayApprove }) => mayApprove)).toEqual([true, false]);
  expect((await ada.approvals()).approvals.map(({ mayDeny }) => mayDeny)).toEqual([false, false]);

  for (const decision of ["allow", "deny"] as const)
    await expect(fran.decide(plain.session, "c1", { decision })).rejects.toMatchObject(refused(403));
  await expect(fran.session(run.session)).rejects.toMatchObject(refused(404));
  await expect(fran.run()).rejects.toMatchObject(refused(403));
  await expect(h.admin.decide(run.session, "c1", { decision: "allow" })).rejects.toMatchObject(
    refused(403, "role finance"),
  );
  expect((await fran.decide(run.session, "c1", { decision: "allow" })).queued).toBe(true);
  expect((await fran.approvals()).approvals).toMatchObject([
    { mayApprove: false, approverRoles: [{ approvedBy: ["fran"] }] },
  ]);
  await fay.decide(run.session, "c1", { decision: "allow" });
  expect((await fran.question(run.session, "c1", question.id)).status).toBe("approved");
  hold.open();
  const events = await collect(ada.events(run));
  expect(events.find(({ type }) => type === "approval.requested").approverRoles).toEqual([
    { role: "finance", approvers: 2 },
  ]);
  expect([events.at(-1).status, h.read("note.md")]).toEqual(["done", "x\n"]);
});

test("an MCP client is shown the form only if its user has the role", async () => {
  const h = await serverHarness([], { settings: { rules: [NOTES] } });
  const outcomes = [];
  for (const roles of [["admin"], ["member", "finance"]]) {
    const { key } = await h.clientOf(roles.join("-"), roles);
    let forms = 0;
    const onForm = () => ({ action: "accept", content: { approve: ++forms > 0 } });
    const client = await connected(overHttp(`${h.url}/mcp?wait=1`, key), "2026-07-28", { onForm });
    outcomes.push([outcomeOf(await client.call("write_file", { path: "note.md", content: "x" })), forms]);
  }
  expect(outcomes).toEqual([
    ["pending", 0],
    ["ok", 1],
  ]);
});

test("the command line shows the role, and takes the answerer's with --role", async () => {
  const h = await cliHarness([[write("note.md", "x\n")], "Done."]);
  h.home.put("policy.yaml", JSON.stringify({ rules: [NOTES] }));
  const { stdout } = await h.run(["--approvals", "park", "--policy", h.home.path("policy.yaml")]);
  const { session } = JSON.parse(stdout.trim().split("\n").at(-1));
  const [listed, without] = await Promise.all([
    h.legato(["approvals"]),
    h.legato(["approve", session, "c1", "--as", "fran"]),
  ]);
  expect(listed.stdout).toMatch(/needs a yes from someone with the role finance.*--role finance/s);
  expect(without).toMatchObject({ code: 1, stderr: expect.stringContaining("fran answered with no role") });
  expect((await h.legato(["approve", session, "c1", "--as", "fran", "--role", "finance"])).stdout).toContain(
    "c1 is approved",
  );
});
