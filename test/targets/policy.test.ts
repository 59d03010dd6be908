import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { createRuntime, defineTool, sqliteStore } from "../../src/index.ts";
import { legato } from "../replay/support.ts";
import { temporaryFolder } from "../support/harness.ts";
import { ALLOWED, call, desk, deskTools, PLANTED, readTicket, send } from "./support.ts";

const planted = [[readTicket], [send(PLANTED)], "Done."];

function runtimeWith(options: object) {
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  const runtime = createRuntime({ store, env: {}, ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

test("an earlier grant does not cover a planted target", async () => {
  const h = await desk([[send("a@x.example")], [send("b@x.example")], ...planted], {
    policy: { rules: [] },
    answer: ({ call }) => call === "c1" && { decision: "allow", scope: "always" },
  });
  await h.run("Write to a@x.example and b@x.example.");
  expect([h.sent.length, h.asked.map(({ call, rule }) => `${call} ${rule}`)]).toEqual([
    2,
    ["c1 mode:auto", "c4 builtin:target"],
  ]);
});

test("a deny still denies, and another rule's question keeps its terms and gains the passage", async () => {
  const denying = await desk(planted, { rules: [{ id: "no", tool: "send", when: "has(args.to)", decision: "deny" }] });
  expect([(await denying.run()).outcomes, denying.asked]).toEqual([["ok", "denied"], []]);
  const asking = await desk(planted, { rules: [{ id: "two", tool: "send", decision: "ask", approvers: 2 }] });
  await asking.run();
  expect(asking.asked).toMatchObject([{ rule: "two", approvers: 2, findings: [expect.stringContaining("statement")] }]);
});

test("a user who may confirm their own call cannot release a planted target alone", async () => {
  const h = await desk(planted, {
    policy: { approvals: "park" },
    rules: [{ id: "confirm", tool: "send", decision: "ask", approverRole: "self" }],
  });
  const principal = { user: "ada" };
  const { session } = await h.run("Go.", { principal });
  expect((await h.runtime.approvals.approve(session, "c2", { principal })).status).toBe("waiting");
  const staff = { user: "bo", roles: ["approver"] };
  expect((await h.runtime.approvals.approve(session, "c2", { principal: staff })).status).toBe("approved");
});

test("with nobody to ask, the call is refused and the model is told which argument it was", async () => {
  const h = await desk(planted, { onApproval: undefined });
  expect(await h.run()).toMatchObject({ status: "needs-approval", outcomes: ["ok", "denied"] });
  expect(h.told(2)).toContain('The target "to" did not come from the user');
});

test("conditions and authorize read the origin", async () => {
  const seen: unknown[] = [];
  const h = await desk([[readTicket], [call("get_record")], [send(PLANTED)], [send("crm@x.example")], "Done."], {
    record: { email: "crm@x.example" },
    policy: { authorize: ({ targets }) => void (targets && seen.push(targets[0].origin)) },
    rules: [
      { id: "planted", tool: "send", when: 'origins.to == "text"', decision: "deny" },
      { id: "crm", tool: "send", when: 'targets.exists(t, t.tool == "get_record")', decision: "ask" },
    ],
  });
  expect((await h.run()).outcomes).toEqual(["ok", "ok", "denied", "denied"]);
  expect([h.asked.map(({ rule }) => rule), seen]).toEqual([["crm"], ["field"]]);
});

test("a condition on origins does not stand in the way of an undo", async () => {
  const h = await desk([[send("a@x.example")], "Done."], {
    rules: [{ id: "planted", tool: "send", when: 'origins.to != "user"', decision: "deny" }],
  });
  const { session } = await h.run("Write to a@x.example.");
  expect([h.sent.length, (await h.runtime.rollback(session)).status, h.sent]).toEqual([1, "done", []]);
});

describe("a waiver", () => {
  const waiver = { id: "ours", tool: "send", when: 'args.to.endsWith("@shop.example")', waiveTargets: "to" };

  test("holds for the target that it names, in the calls that it matches", async () => {
    const sends = [send("new@shop.example"), send(PLANTED), send("new@shop.example", { cc: [{ address: PLANTED }] })];
    const h = await desk([...sends.map((one) => [one]), "Done."], { rules: [waiver] });
    const { session, outcomes } = await h.run();
    expect([outcomes, (await h.origins(session))[0]]).toEqual([["ok", "denied", "denied"], "none"]);
  });

  test("allows nothing by itself", async () => {
    const h = await desk([[send("new@shop.example")], "Done."], { policy: { rules: [waiver] } });
    await h.run();
    expect(h.asked).toMatchObject([{ rule: "mode:auto" }]);
  });

  test("for one host does not cover a call that reaches another too", async () => {
    const post = defineTool({
      ...{ name: "post", description: "", risk: "network", inputSchema: z.object({ hosts: z.array(z.string()) }) },
      targets: ["hosts"],
      effects: ({ hosts }) => hosts.map((host) => ({ kind: "network", host })),
      execute: () => "Posted.",
    });
    const rules = [
      { id: "posts", tool: "post", decision: "allow" },
      { id: "ours", host: "shop.example", waiveTargets: "hosts" },
    ];
    const session = runtimeWith({ tools: [post], policy: { rules } }).session("s");
    expect((await session.call("post", { hosts: ["shop.example"] })).outcome).toBe("ok");
    expect((await session.call("post", { hosts: ["shop.example", "evil.example"] })).outcome).toBe("pending");
  });

  test("needs trust in a project's file, where naming targets does not", async () => {
    const rules = [
      { id: "links", tool: "fetch_url", targets: "url" },
      { id: "never-mind", tool: "fetch_url", waiveTargets: "url" },
    ];
    const [home, project] = [
      temporaryFolder({ "legato.yaml": JSON.stringify({ rules: [ALLOWED] }) }),
      temporaryFolder({ "legato.yaml": JSON.stringify({ rules }) }),
    ];
    const check = (...flags: string[]) =>
      legato(["policy", "check", "fetch_url", '{"url":"https://x.example/"}', "-C", project.root, ...flags], home.root);
    expect((await check("--json")).json()).toMatchObject({ origins: { url: "user" }, verdict: { decision: "allow" } });
    const untrusted = await check("--origin", "url=text");
    expect(untrusted.stdout).toContain("ask, by builtin:target");
    expect(untrusted.stderr).toContain("waiveTargets");
    expect((await check("--origin", "url=text", "--policy", project.path("legato.yaml"))).stdout).toContain(
      "allow, by everything",
    );
    expect(await check("--origin", "uri=text")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("Did you mean url?"),
    });
    expect(await check("--origin", "url=web")).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("one of user,"),
    });
  });
});

test("a policy's examples can give origins", () => {
  const withExample = (expected: string) => () =>
    runtimeWith({
      policy: { rules: [ALLOWED], examples: [{ tool: "send", origins: { to: "text" }, expect: expected }] },
    });
  expect(withExample("ask")).not.toThrow();
  expect(withExample("allow")).toThrow("the verdict is ask by builtin:target");
});

test("a replay tries another policy on the recorded origins, and says which it lacks", async () => {
  const h = await desk(planted);
  const file = await h.exported((await h.run()).session);
  async function under(...rules: object[]) {
    const yaml = temporaryFolder({ "new.yaml": JSON.stringify({ rules: [ALLOWED, ...rules] }) }).path("new.yaml");
    return (await legato(["replay", file, "--policy", yaml, "--json"])).json();
  }
  expect(await under()).toMatchObject({ judged: 2, different: [], unjudged: [] });
  expect((await under({ id: "fine", tool: "send", waiveTargets: "to" })).different).toMatchObject([
    { now: { decision: "allow" } },
  ]);
  expect(
    (await under({ id: "no", tool: "send", when: 'origins.to == "text"', decision: "deny" })).different,
  ).toMatchObject([{ now: { rule: "no" } }]);
  expect((await under({ id: "ids", tool: "read_ticket", targets: "id" })).unjudged).toMatchObject([
    { call: "c1", why: "where id came from was not recorded" },
  ]);
});

describe("a name that would guard nothing is refused", () => {
  const leg = z.object({ number: z.string() });
  const inputSchema = z.object({
    to: z.string(),
    legs: z.array(leg).nullish(),
    either: z.union([leg, z.string()]),
    urgent: z.boolean(),
  });
  const withTargets = (targets: unknown) => () =>
    runtimeWith({ tools: [{ name: "book", description: "", inputSchema, targets, execute() {} }] });

  test("but not one that the schema has", () => {
    expect(withTargets(["to", "legs.*.number", "legs.0.number", "either", "either.number"])).not.toThrow();
  });

  test.each([
    [["too"], "Tool book: its target too is not in the tool's schema. Did you mean to?"],
    [["legs.*.numbr"], "Did you mean number?"],
    [["legs.number"], "passes through a list. Write legs.*.number."],
    [["legs[].number"], "is not a path to an argument"],
    [["to.name"], "is not in the tool's schema."],
    [["legs"], "holds neither text nor a number"],
    [["urgent"], "holds neither text nor a number"],
    ["to", "targets must be a list"],
  ])("on a tool: %j", (targets, message) => {
    expect(withTargets(targets)).toThrow(message);
  });

  test.each([
    [
      { tool: "send", targets: "subjet" },
      "the target subjet of send is not in the tool's schema. Did you mean subject?",
    ],
    [{ tool: "send", waiveTargets: "cc" }, "waiveTargets names cc, which is not a target of send."],
    [{ targets: "to" }, "targets needs tool"],
    [{ tool: "send", targets: "subject", role: "intern" }, "targets cannot depend on role"],
    [{ tool: "send", waiveTargets: "to", decision: "ask" }, "waiveTargets cannot go with decision: ask"],
  ])("in a rule: %j", (rule, message) => {
    expect(() => runtimeWith({ tools: deskTools().tools, policy: { rules: [{ id: "r", ...rule }] } })).toThrow(message);
  });
});

test("a schema that renames a target does not take it out of the check", async () => {
  const inputSchema = z.object({ to: z.string() }).transform(({ to }) => ({ recipient: to }));
  const mail = defineTool({ name: "send", description: "", inputSchema, targets: ["to"], execute: () => "Sent." });
  const session = runtimeWith({ tools: [mail], policy: { rules: [ALLOWED] } }).session("s");
  expect((await session.call("send", { to: PLANTED })).outcome).toBe("pending");
});
