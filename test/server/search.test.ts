import { describe, expect, test } from "vitest";
import type { Client, SessionQuery } from "../../src/client/index.ts";
import { untilHangUp, write } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { traceHarness } from "../trace/support.ts";
import { ask, eventually, serverHarness, untilItStops } from "./support.ts";

/** Every page of a search. */
async function pagesOf(client: Pick<Client, "sessions">, query: SessionQuery) {
  const pages = [await client.sessions(query)];
  for (let page = pages[0]; page.next; pages.push(page)) page = await client.sessions({ ...query, after: page.next });
  return pages;
}
const found = async (client: Pick<Client, "sessions">, query: SessionQuery) =>
  (await pagesOf(client, query)).flatMap(({ sessions }) => sessions.map(({ session }) => session));

/** Sessions with no records, which are newer than any other. */
function addEmptySessions(database, count: number) {
  return database.run(
    `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
     INSERT INTO legato_sessions (tenant, session, created_at, updated_at, seq, fence, expires_at)
     SELECT 'acme', 'empty-' || n, 1, ${Date.now()} + n, 0, 0, 0 FROM numbers`,
  );
}

describe("searching sessions on SQLite", () => cases(async () => undefined));

describePostgres("searching sessions on PostgreSQL", (server) => cases(() => server().createDatabase()));

function cases(createDatabase: () => Promise<string | undefined>) {
  test("text is found as it was written, in any case, in what the caller may read and until it is erased", async () => {
    const h = await serverHarness(({ text }) => (text.includes("parcel") ? "It is in Rotterdam." : "Done."), {
      databaseUrl: await createDatabase(),
    });
    const [ada, bo] = [await h.clientOf("ada", ["member"]), await h.clientOf("bo", ["member"])];
    const say = async (prompt: string, session?: string) => (await ada.run({ prompt, session })).session;
    const percent = await say("Refund 100% of order_7 to O'Brien");
    const plain = await say("Refund 1000 of order-7");
    const quoted = await say('Say "hello" to C:\\temp\0\nÉCOLE in der Straße, ΟΔΟΣ');
    const chinese = await say("请把订单４２的退款发给王小明");
    const long = await say(`${"Filler ﬁ. ".repeat(20_000)}The needle is here.`);
    await say("Where is my parcel?", plain);
    const { session: bos } = await bo.run({ prompt: "Refund my hat" });

    const expected = {
      "%": [percent],
      "100%": [percent],
      order_7: [percent],
      "o’brien": [percent],
      "' OR 1=1 --": [],
      '"hello"': [quoted],
      "\\": [quoted],
      "\\n": [],
      "e\u0301cole STRASSE οδος": [quoted],
      退款: [chinese],
      订单42: [chinese],
      款退: [],
      NEEDLE: [long],
      refund: [plain, percent],
      "rotterdam  refund parcel": [plain],
      "refund needle": [],
      // Settings and field names are stored beside a prompt, and are no part of it.
      scripted: [],
      prompt: [],
      [chinese.slice(2, 12)]: [chinese],
    };
    for (const [text, sessions] of Object.entries(expected)) expect(await found(ada, { text }), text).toEqual(sessions);
    expect((await ada.sessions({ text: "needle" })).sessions[0].excerpt).toMatch(/^….{0,50}The needle is here\.$/);
    const [listed] = (await ada.sessions({ text: "parcel" })).sessions;
    expect(listed).toMatchObject({ title: "Refund 1000 of order-7", prompt: "Where is my parcel?" });
    expect((await ada.session(plain)).title).toBe(listed.title);

    expect(await found(h.admin, { text: "refund", limit: 1 })).toEqual([bos, plain, percent]);
    expect(await found(h.admin, { text: "refund", user: "ada" })).toEqual([plain, percent]);
    expect([await found(bo, { text: "refund" }), await found(bo, { user: "ada" })]).toEqual([[bos], []]);
    await ada.share(percent, "bo");
    expect(await found(bo, { text: "refund", user: "ada" })).toEqual([percent]);
    await h.setTenant("rival");
    expect(await found(await h.clientOf("ada", ["admin"], "rival"), { text: "refund" })).toEqual([]);

    // The other session keeps the same stored content alive.
    const twin = await say("请把订单４２的退款发给王小明");
    await eventually(async () => expect(await h.control.runQueue.states()).toEqual([]));
    await h.store.erase({
      tenant: "acme",
      time: Date.now(),
      actor: "dpo",
      sessions: [{ session: chinese, facts: {} }],
    });
    expect(await found(h.admin, { text: "王小明" })).toEqual([twin]);
    const { sessions } = await h.admin.sessions({ status: "erased" });
    expect(sessions).toMatchObject([{ session: chinese, title: `Session ${chinese}`, prompt: "" }]);
  });

  test("status and dates choose what the list shows, and paging neither repeats nor skips", async () => {
    const replies = ({ text }) =>
      text.includes("Hang") ? [untilHangUp] : text.includes("Write") ? [write("a.md", "one\n")] : "Done.";
    const h = await serverHarness(replies, { databaseUrl: await createDatabase(), settings: { mode: "ask" } });
    const done = [];
    for (const prompt of ["One", "Two", "Three"]) done.unshift((await h.admin.run({ prompt })).session);
    const waiting = await h.admin.run({ prompt: "Write it" });
    const cancelled = await h.admin.start({ prompt: "Hang up" });
    await eventually(() => expect(h.provider.requests.at(-1).text).toContain("Hang up"));
    await h.admin.cancel(cancelled.session);
    await untilItStops(h.admin, cancelled);
    const running = await h.admin.start({ prompt: "Hang on" });
    await eventually(() => expect(h.provider.requests.at(-1).text).toContain("Hang on"));

    const all = (await h.admin.sessions()).sessions;
    const expected = { done, running: [running.session], cancelled: [cancelled.session], failed: [], unfinished: [] };
    for (const [status, sessions] of Object.entries({ ...expected, "needs-approval": [waiting.session] }))
      expect(await found(h.admin, { status, limit: 2 } as SessionQuery), status).toEqual(sessions);
    expect(await pagesOf(h.admin, { status: "done", limit: 3 })).toHaveLength(1);
    expect(await found(h.admin, { status: "running", text: "hang" })).toEqual([running.session]);

    const two = all.find(({ title }) => title === "Two");
    const at = (time: number) => new Date(time).toISOString();
    expect(await found(h.admin, { status: "done", since: at(two.updatedAt) })).toEqual(done.slice(0, 2));
    expect(await found(h.admin, { until: at(two.createdAt) })).toEqual([done[2]]);
    expect(await found(h.admin, { since: "1.00001h", limit: 4 })).toEqual(all.map(({ session }) => session));

    const refusals = {
      "status=lost": "status: It must be",
      "since=May": "since must be",
      "since=1h&until=2h": "not before",
    };
    for (const [query, message] of Object.entries({ ...refusals, [`text=${"x".repeat(201)}`]: "200" })) {
      const { status, json } = await ask(h.url, h.admin.key, "GET", `/sessions?${query}`);
      expect([status, json.error.message]).toEqual([400, expect.stringContaining(message)]);
    }
  });

  test("one request looks at 5,000 sessions, and the next goes on from there", async () => {
    const h = await serverHarness(["Done."], { databaseUrl: await createDatabase() });
    const { session } = await h.admin.run({ prompt: "An old refund" });
    await addEmptySessions(h.database, 5001);
    expect(await pagesOf(h.admin, { text: "refund" })).toMatchObject([
      { sessions: [], next: expect.stringMatching(/empty-2$/), searchedTo: expect.any(Number) },
      { sessions: [{ session }], next: null },
    ]);
    expect(await pagesOf(h.admin, { user: "root" })).toMatchObject([{ sessions: [{ session }], next: null }]);
  });
}

test("a request also stops after 32 MB of messages, or 400 statuses, and a damaged session hides no other", async () => {
  const h = await serverHarness(() => "Done.");
  const { session } = await h.admin.run({ prompt: "An old refund" });
  const broken = await h.admin.run({ prompt: "A broken refund" });
  await eventually(async () => expect(await h.control.runQueue.states()).toEqual([]));
  await h.database.run(
    "UPDATE legato_records SET envelope = '{' WHERE session = ? AND type = 'run.ended'",
    broken.session,
  );
  expect(await found(h.admin, { status: "done" })).toEqual([session]);
  expect(await found(h.admin, { status: "damaged" })).toEqual([broken.session]);
  await h.store.deleteSession({ tenant: "acme", session: broken.session });

  // Normalised in one piece, so many accents in a row would take minutes.
  const content = { text: "\u0301\u0316".repeat(250_000) + "x".repeat(7.1 * 1024 * 1024) };
  for (const name of ["a", "b", "c", "d"]) {
    const key = { tenant: "acme", session: name };
    await h.store.createSession(key, null, Date.now());
    const lease = await h.store.acquire(key);
    await h.store.append(lease, 0, [{ type: "run.steered", time: Date.now(), actor: "ada", facts: {}, content }]);
    await h.store.release(lease);
  }
  const twoPages = [{ sessions: [] }, { sessions: [{ session }], next: null }];
  expect(await pagesOf(h.admin, { text: "refund" })).toMatchObject(twoPages);
  await addEmptySessions(h.database, 400);
  expect(await pagesOf(h.admin, { status: "done" })).toMatchObject(twoPages);
});

test("legato sessions searches too, and finds outside calls by their title", async () => {
  const h = await traceHarness(() => "Done.", { policy: { mode: "edit" } });
  await h.run("Refund 100%", { session: "one", principal: { user: "ada" } });
  await h.run("Refund the rest", { session: "two", principal: { user: "bo" } });
  await h.runtime.session("three").call("write_file", { path: "a.md", content: "" }, { origin: "hook" });
  const listed = async (...flags: string[]) => (await h.json("sessions", ...flags)).map(({ session }) => session);
  expect(await listed("--search", "REFUND")).toEqual(["two", "one"]);
  expect(await listed("--search", "refund", "--limit", "1")).toEqual(["two"]);
  expect(await listed("--user", "ada", "--status", "done", "--since", "1h")).toEqual(["one"]);
  expect(await h.json("sessions", "--search", "hook")).toMatchObject([
    { session: "three", title: "Calls from a hook" },
  ]);
  expect(await h.text("sessions", "--until", "2020-01-01")).toBe("No session matches.\n");
});
