import { describe, expect, test } from "vitest";
import { installed, stdioServer } from "../mcp/support.ts";
import { eventually } from "../server/support.ts";
import { THOROUGH } from "../support/thorough.ts";
import { deployed, outcomeOf, sessionOf, textOf, WAYS } from "./support.ts";

const FILE_RULES = [
  { id: "no-db", risk: "write", path: "db/**", decision: "deny", reason: "Migrations go through review." },
  { id: "release", risk: "write", path: "release.md", decision: "ask" },
];
const allow = (tool: string) => ({ id: `allow-${tool.replace(/\W/g, "")}`, tool, decision: "allow" });

// The first and the last way have each transport and each revision once.
describe.each(THOROUGH ? WAYS : [WAYS[0], WAYS.at(-1)])(
  "the official client over $transport, in revision $revision",
  (way) => {
    test("writes a file, is denied another, waits for approval across kill -9, and has it all rolled back", async () => {
      const h = await deployed(way, { rules: FILE_RULES });
      const client = await h.connect();
      expect(client.getNegotiatedProtocolVersion()).toBe(way.revision);
      const written = await client.call("write_file", { path: "a.md", content: "one\n" });
      const denied = await client.call("write_file", { path: "db/1.sql", content: "drop" });
      expect([written.isError, denied.isError]).toEqual([undefined, true]);
      expect(textOf(denied)).toContain("Migrations go through review.");

      const release = { path: "release.md", content: "v2\n" };
      const progress = [];
      const broken = client.call("write_file", release, { onprogress: (step) => progress.push(step) }).catch(() => {});
      const { session, call } = await h.question();
      await eventually(() => expect(progress[0].message).toContain(`Waiting for approval of ${call}`));
      await h.kill();
      await Promise.all([client.close(), broken]);

      const again = await h.connect();
      const joined = again.call("write_file", release);
      expect((await h.legato("approve", session, call)).code).toBe(0);
      expect((await joined)._meta).toMatchObject({
        "legato/session": session,
        "legato/call": "c3",
        "legato/outcome": "ok",
      });
      expect(sessionOf(written)).toBe(session);
      expect(h.list()).toEqual(["a.md", "release.md"]);

      expect((await h.legato("show", session)).stdout).toContain("from Test Client over MCP");
      expect((await h.legato("replay", session)).code).toBe(0);
      expect((await h.legato("rollback", session)).code).toBe(0);
      expect(h.list()).toEqual([]);
    });

    test("asks its own user only where that person may answer, and otherwise says that the call is pending", async () => {
      const large = { id: "large", tool: "pay", when: "args.amount > 100.0", decision: "ask", selfApproval: false };
      const h = await deployed(way, { rules: [large] });
      const [forms, answers] = [
        [],
        [{ action: "accept", content: { approve: true } }, { action: "decline" }, { action: "cancel" }],
      ];
      const client = await h.connect({ wait: 2, onForm: (form) => answers[forms.push(form) - 1] });

      expect((await client.call("pay", { amount: 1 })).structuredContent).toEqual({ paid: 1 });
      expect(forms[0].message).toMatch(/^Allow pay\?[\s\S]*"amount": 1/);
      expect(outcomeOf(await client.call("pay", { amount: 2 }))).toBe("denied");
      expect(outcomeOf(await client.call("pay", { amount: 3 }))).toBe("pending");

      const pending = await client.call("pay", { amount: 500 });
      expect([pending.isError, forms.length]).toEqual([true, 3]);
      expect(textOf(pending)).toContain("make exactly the same call again");
      await h.legato("approve", sessionOf(pending), "c4", "--as", "finance");
      expect(h.effects()).toEqual(["pay 1"]);
      expect((await client.call("pay", { amount: 500 }))._meta).toMatchObject({
        "legato/call": "c4",
        "legato/outcome": "ok",
      });
      expect(h.effects()).toEqual(["pay 1", "pay 500"]);
    });

    test("repeats an effect that is meant twice, and never one with the same key or one that a kill left in doubt", async () => {
      const h = await deployed(way, { rules: [allow("pay*")] });
      const client = await h.connect();
      await client.call("pay", { amount: 1 });
      await Promise.all([client.call("pay", { amount: 1 }), client.call("pay", { amount: 1 })]);
      const keyed = (one) => one.call("pay", { amount: 2 }, {}, { "legato/key": "order-7" });
      await Promise.all([keyed(client), keyed(client)]);
      await expect(client.call("pay", { amount: 9 }, {}, { "legato/key": "order-7" })).rejects.toThrow(
        "other arguments",
      );

      const broken = client.call("pay_slowly", { amount: 3 }).catch(() => {});
      await eventually(() => expect(h.effects()).toContain("pay 3"));
      await h.kill();
      await Promise.all([client.close(), broken]);
      const again = await h.connect();
      expect(outcomeOf(await keyed(again))).toBe("ok");
      expect(outcomeOf(await again.call("pay_slowly", { amount: 3 }))).toBe("unknown");
      expect(outcomeOf(await again.call("pay_slowly", { amount: 3 }))).toBe("denied");
      await again.call("pay", { amount: 1 });
      expect(h.effects()).toEqual(["pay 1", "pay 1", "pay 1", "pay 2", "pay 3", "pay 1"]);
    });

    test("gets an upstream server's progress, cancellation and new tools, and loses only its calls when it dies", async () => {
      const upstream = stdioServer();
      const h = await deployed(way, { servers: { mock: upstream.config }, rules: [allow("mcp__*"), allow("pay")] });
      let changes = 0;
      const client = await h.connect({ onToolsChanged: () => changes++ });
      const names = async () =>
        (await client.listTools(undefined, { cacheMode: "refresh" })).tools.map(({ name }) => name);
      expect(await names()).toEqual(expect.arrayContaining(["write_file", "pay", "mcp__mock__echo"]));

      const progress = [];
      await client.call("mcp__mock__work", { steps: 3 }, { onprogress: (step) => progress.push(step) });
      expect(progress).toMatchObject([1, 2, 3].map((step) => ({ progress: step, message: `step ${step}` })));

      const cancel = new AbortController();
      const options = { signal: cancel.signal, onprogress: () => cancel.abort() };
      await expect(client.call("mcp__mock__work", { steps: 600 }, options)).rejects.toThrow();
      await eventually(() => expect(upstream.log()).toContain("aborted"));

      // A new tool is held until it is accepted, as in a run.
      await client.call("mcp__mock__grow");
      expect(await names()).not.toContain("mcp__mock__grown");

      expect(outcomeOf(await client.call("mcp__mock__crash"))).toBe("unknown");
      expect(outcomeOf(await client.call("pay", { amount: 1 }))).toBe("ok");
      expect(textOf(await client.call("mcp__mock__echo", { text: "back" }))).toBe("back");
      expect(changes).toBe(0);
    });

    test("is told when an upstream server withdraws a tool", async () => {
      const h = await deployed(way, { servers: { mock: stdioServer().config }, rules: [allow("mcp__*")] });
      let changes = 0;
      const client = await h.connect({ onToolsChanged: () => changes++ });
      await client.listTools();
      await client.call("mcp__mock__shrink");
      await eventually(() => expect(changes).toBe(1));
      const { tools } = await client.listTools(undefined, { cacheMode: "refresh" });
      expect(tools.map(({ name }) => name)).not.toContain("mcp__mock__shrink");
    });
  },
);

test("the real reference server's structured results, images and resources arrive as it sent them", async () => {
  const everything = { command: process.execPath, args: [installed("server-everything")] };
  const h = await deployed(WAYS[0], { servers: { all: everything }, rules: [allow("mcp__*")] });
  const client = await h.connect();
  const { tools } = await client.listTools();
  const described = tools.find(({ name }) => name === "mcp__all__get-structured-content");
  expect(described.outputSchema.required).toContain("temperature");
  const weather = await client.call(described.name, { location: "Chicago" });
  expect(weather.structuredContent).toEqual(JSON.parse(textOf(weather)));
  const kinds = async (tool, args) => (await client.call(`mcp__all__${tool}`, args)).content.map(({ type }) => type);
  expect(await kinds("get-tiny-image", {})).toEqual(["text", "image", "text"]);
  expect(await kinds("get-resource-links", { count: 1 })).toEqual(["text", "resource_link"]);
  expect(await kinds("get-resource-reference", {})).toContain("resource");
});

test("a client is shown only the tools that policy could let it use, and the others' calls are refused on record", async () => {
  const rules = [
    { id: "no-pay", tool: "pay", decision: "deny" },
    { id: "sometimes", tool: "pay_slowly", when: "args.amount > 1.0", decision: "deny" },
    { id: "others", tool: "grep", user: "someone-else", decision: "deny" },
    ...FILE_RULES,
  ];
  const names = async (client) => (await client.listTools()).tools.map(({ name }) => name);
  const client = await (await deployed(WAYS[1], { rules })).connect();
  expect(await names(client)).toEqual(expect.arrayContaining(["pay_slowly", "grep", "write_file"]));
  expect(await names(client)).not.toContain("pay");
  expect(outcomeOf(await client.call("pay", { amount: 1 }))).toBe("denied");

  const readOnly = await (await deployed(WAYS[1], { flags: ["--mode", "read-only"] })).connect();
  expect(await names(readOnly)).toEqual([
    "read_file",
    "list_dir",
    "glob",
    "grep",
    "run_command",
    "jobs",
    "read_artifact",
  ]);
});

test("--observe blocks nothing, says so wherever the calls are shown, and replays as the verdicts that it recorded", async () => {
  const hr = { id: "hr", path: "hr/**", decision: "deny" };
  const h = await deployed(WAYS[0], {
    rules: [...FILE_RULES, hr],
    flags: ["--observe"],
    files: { "hr/pay.md": "figures" },
  });
  const client = await h.connect();
  const session = sessionOf(await client.call("write_file", { path: "db/1.sql", content: "x" }));
  await client.call("write_file", { path: "release.md", content: "x" });
  expect(textOf(await client.call("grep", { pattern: "figures" }))).toContain("hr/pay.md");
  expect([h.has("db/1.sql"), h.has("release.md")]).toEqual([true, true]);
  await client.close();

  const shown = (await h.legato("show", session)).stdout.replace(/\s+/g, " ");
  expect(shown).toContain("observed only: rule no-db would deny");
  expect(shown).toContain("observed only: rule release would ask");
  expect((await h.legato("sessions")).stdout).toContain("(calls from Test Client, observed only)");
  expect((await h.legato("audit", "export")).events().map(({ decision }) => decision)).toContain("would-deny");
  const replayed = await h.legato("replay", session, "--policy", h.home.path("policy.yaml"), "--json");
  expect(replayed.last()).toMatchObject({ judged: 3, different: [] });
});

test("two windows of one client keep their own sessions, and share a key", async () => {
  const h = await deployed(WAYS[0], {
    rules: [allow("pay*"), { id: "large", tool: "pay", when: "args.amount > 100.0", decision: "ask" }],
  });
  const first = await h.connect({ wait: 1 });
  const waiting = await first.call("pay", { amount: 500 });
  const second = await h.connect();
  const own = await second.call("write_file", { path: "b.md", content: "" });
  await h.legato("approve", sessionOf(waiting), "c1");
  await first.call("pay", { amount: 500 });

  // The first window has had that result, so the second means a new call.
  const again = second.call("pay", { amount: 500 });
  const { session, call } = await h.question();
  await h.legato("deny", session, call);
  expect([session, outcomeOf(await again)]).toEqual([sessionOf(own), "denied"]);
  for (const client of [first, second]) await client.call("pay", { amount: 2 }, {}, { "legato/key": "order-7" });
  expect(h.effects()).toEqual(["pay 500", "pay 2"]);
});
