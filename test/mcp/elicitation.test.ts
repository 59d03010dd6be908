import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { erase, planErasure } from "../../src/audit/erase.ts";
import { systemClock } from "../../src/core/clock.ts";
import { wireRuntime } from "../../src/runtime.ts";
import { callsOf, traceOf } from "../../src/trace/index.ts";
import { finished } from "../support/harness.ts";
import { askingOverHttp, askingOverOldStdio, askingProgram } from "./asking.ts";
import { call, patiently, withServers } from "./support.ts";

const book = (args = {}) => [call("mcp__shop__book", args)];
const email = "ada@example.com";
const link = (url: string) => ({ question: { mode: "url", elicitationId: "1", message: "Sign in.", url } });
const never = () => new Promise(() => {});

/** Each user's prompt is their name. Their call's question is their name too. */
const eachAsksTheirOwn = ({ text }) => {
  const [, user] = /I am (\w+)\.\s*$/.exec(text) ?? [];
  return user ? book({ question: { message: user, requestedSchema: { type: "object", properties: {} } } }) : "Done.";
};

/** Holds each question back until two calls are open. */
function untilBothCall() {
  const waiting = [];
  return () => new Promise((resolve) => waiting.push(resolve) >= 2 && waiting.map((release) => release()));
}

describe.each([
  ["2025-11-25 on stdio", () => askingOverOldStdio()],
  ["2025-11-25 on HTTP", () => askingOverHttp("legacy")],
  ["2026-07-28 on stdio", async () => askingProgram()],
  ["2026-07-28 on HTTP", () => askingOverHttp("modern")],
])("with revision %s", (_name, start) => {
  test("a form is accepted with its defaults, declined or cancelled, and a link is offered", async () => {
    const asked = [];
    const answers = [{ action: "accept", content: { email } }, { action: "decline" }, { action: "cancel" }];
    const h = await withServers(
      { servers: { shop: await start() } },
      [book(), book({ times: 1 }), book({ n: 3 }), book(link("https://bücher.example/in")), "Done."],
      { onElicitation: (request) => answers[asked.push(request) - 1] ?? { action: "accept" } },
    );
    const { calls, events, session } = await h.run("Book.", { principal: { user: "ada" } });
    expect(calls.map(({ output }) => output)).toEqual([
      JSON.stringify([{ action: "accept", content: { email, guests: 2 } }]),
      '[{"action":"decline"}]\n[The server had a question for the user: the user declined it.]',
      '[{"action":"cancel"}]\n[The server had a question for the user: the user dismissed it.]',
      '[{"action":"accept"}]',
    ]);
    expect(asked[0]).toMatchObject({
      ...{ server: "shop", session, call: "c1", principal: { user: "ada" }, message: "Who is <b>coming</b>?" },
      fields: [
        { name: "email", required: true },
        { name: "guests", min: 1, max: 8, default: 2 },
        { choices: [{ value: "in", title: "Inside" }, {}] },
      ],
    });
    expect(asked[3]).toMatchObject({ mode: "url", url: "https://xn--bcher-kva.example/in" });
    const answered = events.filter(({ type }) => type === "elicitation.answered");
    expect(answered.map(({ action }) => action)).toEqual(["accept", "decline", "cancel", "accept"]);
  });
});

describe.each(["legacy", "modern"] as const)("on one %s HTTP connection", (era) => {
  test("two users' questions each reach their own user", async () => {
    const asked = [];
    const h = await withServers(
      { servers: { shop: await askingOverHttp(era, { before: untilBothCall() }) } },
      eachAsksTheirOwn,
      { onElicitation: ({ principal, message }) => asked.push([principal.user, message]) && { action: "accept" } },
    );
    await Promise.all(["ada", "bo"].map((user) => finished(h.runtime.run(`I am ${user}.`, { principal: { user } }))));
    expect(asked.sort()).toEqual([
      ["ada", "ada"],
      ["bo", "bo"],
    ]);
  });

  test("neither timeout runs while a person thinks", async () => {
    const h = await withServers(
      { servers: { shop: await askingOverHttp(era) }, idleTimeoutMs: 1000, tools: { "*": { timeoutMs: 1000 } } },
      [book(), "Done."],
      { onElicitation: () => sleep(1200, { action: "accept", content: { email } }) },
    );
    expect((await h.run()).outcomes).toEqual(["ok"]);
  });

  test("cancelling the run withdraws the question, and the call's outcome is unknown", async () => {
    const [stop, asked] = [new AbortController(), []];
    const h = await withServers({ servers: { shop: await askingOverHttp(era) } }, [book()], {
      onElicitation(request) {
        asked.push(request);
        stop.abort();
        return never();
      },
    });
    const { events, outcomes } = await h.run("Book.", { abortSignal: stop.signal });
    expect([outcomes, asked[0].signal.aborted]).toEqual([["unknown"], true]);
    expect(events.filter(({ type }) => /answered|settled/.test(type)).slice(-2)).toMatchObject([
      { type: "elicitation.answered", action: "cancel", reason: "withdrawn" },
      { type: "call.settled" },
    ]);
  });
});

describe("on an older stdio connection, where a question does not name its call", () => {
  test("one that could be either user's is put to neither", async () => {
    const asked = [];
    const shop = await askingOverOldStdio({ before: untilBothCall() });
    const h = await withServers({ servers: { shop } }, eachAsksTheirOwn, { onElicitation: (one) => asked.push(one) });
    const runs = ["ada", "bo"].map((user) => finished(h.runtime.run(`I am ${user}.`, { principal: { user } })));
    for (const { calls } of await Promise.all(runs)) expect(calls[0].output).toContain("from another call");
    expect(asked).toEqual([]);
  });

  test("one that may be left over from another user's cancelled call is not put", async () => {
    const [stop, asked] = [new AbortController(), []];
    const before = async ({ question }) => {
      if (question.message !== "ada") return;
      stop.abort();
      await never();
    };
    const h = await withServers({ servers: { shop: await askingOverOldStdio({ before }) } }, eachAsksTheirOwn, {
      onElicitation: (one) => asked.push(one),
    });
    await h.run("I am ada.", { principal: { user: "ada" }, abortSignal: stop.signal });
    expect((await h.run("I am bo.", { principal: { user: "bo" } })).calls[0].output).toContain("from another call");
    expect(asked).toEqual([]);
  });
});

test("an approver that says yes and an allow rule fill in no form, and the model is told", async () => {
  const h = await withServers(
    { servers: { shop: await askingOverHttp("modern") }, tools: { "*": { feedback: "predictable" } } },
    [book(), book(link("https://shop.example/")), "Done."],
    { policy: { mode: "auto", rules: [{ id: "all", tool: "mcp__shop__*", decision: "allow" }] } },
  );
  const { calls } = await h.run();
  for (const { output } of calls) expect(output).toMatch(/^\[\{"action":"decline"\}\]/);
  expect([calls.length, h.told(1)]).toEqual([2, expect.stringContaining("nobody can be asked here")]);
});

test.each([
  [true, "needs an action"],
  [{ action: "accept" }, "email is required"],
  [{ action: "accept", content: { email: "ada" } }, "email must be an email address"],
  [{ action: "accept", content: { email, guests: 2.5 } }, "guests must be a whole number of at least 1 and at most 8"],
  [{ action: "accept", content: { email, room: "roof" } }, "room must be one of in, out"],
  [{ action: "accept", content: { email, pets: 1 } }, "no field pets"],
  [{ action: "accept", content: { email: `${"a".repeat(10_000)}@b.example` } }, "at most 10,000 characters"],
])("an answer that does not fit never reaches the server: %#", async (answer, problem) => {
  const h = await withServers({ servers: { shop: await askingOverHttp("modern") } }, [book(), "Done."], {
    onElicitation: () => answer,
  });
  const { calls, events } = await h.run();
  expect(calls[0].output).toMatch(/^\[\{"action":"cancel"\}\]/);
  expect(events).toContainEqual(expect.objectContaining({ type: "notice", message: expect.stringContaining(problem) }));
});

test("an oversized question, an unsafe link and an eleventh question are declined unseen", async () => {
  const asked = [];
  const properties = Object.fromEntries(Array.from({ length: 51 }, (_, at) => [`f${at}`, { type: "string" }]));
  const unfit = [
    { question: { message: "x".repeat(32_000), requestedSchema: { type: "object", properties: {} } } },
    { question: { message: "Wide.", requestedSchema: { type: "object", properties } } },
    link("javascript:alert(1)"),
    link("https://bank.example@evil.example/"),
  ];
  const h = await withServers(
    { servers: { shop: await askingOverHttp("legacy") } },
    [...unfit.map(book), book({ times: 11 }), "Done."],
    { onElicitation: (request) => asked.push(request.call) && { action: "accept", content: { email } } },
  );
  const { calls } = await h.run();
  for (const { output } of calls.slice(0, 4)) expect(output).toContain("so it was declined");
  expect(calls[4].output).toContain("asked too many");
  expect(asked).toEqual(Array(10).fill("c5"));
});

test.each([
  ["accept", "ok"],
  ["decline", "failed"],
])("a call that is turned away until a link is opened is sent again only on a yes: %s", async (action, outcome) => {
  const asked = [];
  const h = await withServers(
    { servers: { shop: await askingOverHttp("legacy") } },
    [[call("mcp__shop__pay")], "Done."],
    { onElicitation: ({ url }) => asked.push(url) && { action } },
  );
  expect([(await h.run()).outcomes, asked]).toEqual([[outcome], ["https://pay.example/card"]]);
});

test("what a person typed is content in the journal, and never a fact, so that erasure removes it", async () => {
  const h = await withServers({ servers: { shop: await askingOverHttp("modern") } }, [], {
    onElicitation: () => ({ action: "accept", content: { email } }),
  });
  await h.runtime.session("s", { principal: { user: "ada" } }).call("mcp__shop__book", {});
  const read = () =>
    h.store.excerpt({ tenant: "default", session: "s" }, { types: ["elicitation.requested", "elicitation.answered"] });
  await expect.poll(read, patiently).toMatchObject([
    { facts: { call: "c1", mode: "form", user: "ada" }, content: { question: { server: "shop" } } },
    { actor: "ada", facts: { action: "accept" }, content: { values: { email } } },
  ]);
  expect(JSON.stringify((await read()).map(({ facts }) => facts))).not.toMatch(/example|coming/);

  await h.runtime.close();
  const key = { tenant: "default", session: "s" };
  const plan = await planErasure(h.store, "default", { user: "ada" });
  await erase(h.store, "default", plan, { actor: "root", reason: "asked", time: 1 });
  const [erased] = callsOf(await traceOf(h.store, await h.store.findSession(key)));
  expect(erased.elicitations).toEqual([{ mode: "form", action: "accept", by: "ada" }]);
});

test("a question that nobody answers in 15 minutes is cancelled, and its call goes on", async () => {
  const h = await withServers({ servers: { shop: await askingOverHttp("legacy") } }, [book(), "Done."]);
  const [quarters, asked] = [[], []];
  const after = (delayMs: number, action) => {
    if (delayMs === 15 * 60_000) quarters.push(action);
    return systemClock.after(delayMs, action);
  };
  function onElicitation(request) {
    asked.push(request);
    quarters.at(-1)();
    return never();
  }
  const runtime = wireRuntime({ ...h.options, onElicitation }, { clock: { ...systemClock, after } });
  const { calls, events } = await finished(runtime.run("Book.")).finally(() => runtime.close());
  expect(calls).toMatchObject([{ outcome: "ok", output: expect.stringContaining('"action":"cancel"') }]);
  expect(events).toContainEqual(expect.objectContaining({ type: "elicitation.answered", reason: "expired" }));
  expect([asked[0].signal.aborted, h.told(1)]).toEqual([true, expect.stringContaining("nobody answered in time")]);
});
