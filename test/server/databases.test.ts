// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the settings file's own syntax
import { describe, expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { ROUTES } from "../../src/server/routes/index.ts";
import { httpServer } from "../mcp/support.ts";
import { edit, untilHangUp, write } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { ask, collect, eventually, gate, serverHarness, untilItStops } from "./support.ts";

describe("one node on SQLite", () => cases(async () => undefined));

describePostgres("two nodes on PostgreSQL", (server) => cases(() => server().createDatabase()));

function cases(createDatabase: () => Promise<string | undefined>) {
  async function cluster(replies, setup = {}) {
    const databaseUrl = await createDatabase();
    const h = await serverHarness(replies, { ...setup, databaseUrl });
    const nodes = databaseUrl ? [h, await h.startNode()] : [h];
    const via = (index: number, key = h.admin.key) => createClient({ url: nodes[index % nodes.length].url, key });
    return { h, nodes, via };
  }

  test("each tenant's MCP token and provider key are its own, as are its sessions and its budget", async () => {
    const mock = await httpServer("newer");
    const env = { acme_MCP: "dummy-mcp-acme", rival_MCP: "dummy-mcp-rival" };
    const replies = ({ text }) =>
      text.includes("Do the task") ? [{ call: "mcp__shop__echo", args: { text: "hi" } }] : "Done.";
    const { h, via } = await cluster(replies, { env });
    const settingsOf = (tenant: string) => ({
      env: { LEGATO_API_KEY: `dummy-provider-${tenant}` },
      mcpServers: { shop: { ...mock.config, headers: { Authorization: `Bearer \${${tenant}_MCP}` } } },
    });
    const keys = {};
    for (const tenant of ["acme", "rival"]) {
      await h.setTenant(tenant, settingsOf(tenant));
      keys[tenant] = (await h.clientOf("ada", ["admin"], tenant)).key;
    }
    const sent = (requests) => [...new Set(requests.map(({ headers }) => headers.authorization))];
    async function runAs(tenant: string, other: string, node: number) {
      const [mcpFrom, providerFrom] = [mock.requests.length, h.provider.requests.length];
      const [own, stranger] = [via(node, keys[tenant]), via(node + 1, keys[other])];
      const started = await own.start({ prompt: "Do the task." });
      const { session } = started;
      expect((await untilItStops(own, started)).status).toBe("parked");
      for (const prying of [
        () => stranger.session(session),
        () => stranger.trace(session),
        () => stranger.decide(session, "c1", { decision: "allow" }),
      ])
        await expect(prying()).rejects.toMatchObject({ status: 404 });
      expect((await stranger.approvals()).approvals).toEqual([]);
      await own.decide(session, "c1", { decision: "allow" });
      const events = await collect(via(node + 1, keys[tenant]).events(started));
      expect(events.find(({ type }) => type === "call.settled").outcome).toBe("ok");
      expect(sent(mock.requests.slice(mcpFrom))).toEqual([`Bearer dummy-mcp-${tenant}`]);
      expect(sent(h.provider.requests.slice(providerFrom))).toEqual([`Bearer dummy-provider-${tenant}`]);
    }
    await runAs("acme", "rival", 0);
    const { spent } = await via(1).quota();
    await h.setTenant("acme", { budgets: { day: { tokens: spent.tokens } } });
    expect((await h.admin.run()).status).toBe("over-budget");
    await runAs("rival", "acme", 0);
    expect((await via(0).quota()).spent).toEqual(spent);
  });

  test("ten runs at once share an allowance for three requests, with failing calls and a restart", async () => {
    // Only output is priced, and each reply uses all that it may: 100 tokens, or a dollar.
    const prices = { "compatible/scripted": { input: 0, output: 10_000 } };
    const settings = { prices, maxOutputTokens: 100, budgets: { day: { cost: 3 } }, models: ["compatible/*"] };
    const hold = gate();
    const reply = [hold, "word ".repeat(60), "\n", edit("none.md", "a", "b"), "word ".repeat(200)];
    const { h, nodes, via } = await cluster(() => reply, { settings });
    await expect(h.admin.start({ prompt: "Go.", model: "compatible/unpriced" })).rejects.toThrow("has no price");

    const runs = await Promise.all(Array.from({ length: 10 }, (_, index) => via(index).start({ prompt: "Go." })));
    await eventually(() => expect(h.provider.requests).toHaveLength(3));
    expect(await via(1).quota()).toMatchObject({ activeRuns: 10, reserved: { cost: 3 }, spent: { cost: 0 } });

    await Promise.all(nodes.map((node) => node.stop()));
    hold.open();
    const restarted = await h.startNode(Number(new URL(h.url).port));
    if (nodes[1]) await h.startNode(Number(new URL(nodes[1].url).port));
    const ends = await Promise.all(runs.map((run, index) => untilItStops(via(index + 1), run)));
    expect(new Set(ends.map(({ status }) => status))).toEqual(new Set(["over-budget"]));
    expect(ends.flatMap(({ outcomes }) => outcomes)).toContain("failed");

    const [{ spent, reserved }, { rows }] = [await h.admin.quota(), await h.admin.usage()];
    expect([reserved.cost, await restarted.control.runQueue.states()]).toEqual([0, []]);
    expect(rows).toMatchObject([{ cost: spent.cost }]);
    expect(rows[0].requests).toBe(h.provider.requests.length);
    expect(ends.reduce((sum, { last }) => sum + (last.cost ?? 0), 0)).toBeCloseTo(spent.cost);
    // Less is left than the smallest request needs, and nothing was overspent.
    expect(spent.cost).toBeGreaterThan(2.8);
    expect(spent.cost).toBeLessThanOrEqual(3);
  });

  test("of ten runs asked for at once, only the tenant's quota start", async () => {
    const { h, via } = await cluster(() => [untilHangUp], { settings: { quotas: { concurrentRuns: 3 } } });
    const tries = Array.from({ length: 10 }, (_, index) => via(index).start({ prompt: "Go." }));
    const answers = await Promise.all(tries.map((one) => one.catch((error) => error)));
    const started = answers.filter(({ session }) => session);
    expect(answers.filter(({ status, code }) => status === 429 && code === "too-many-runs")).toHaveLength(7);
    expect((await h.admin.sessions()).sessions).toHaveLength(3);
    await via(1).cancel(started[0].session);
    expect((await untilItStops(via(0), started[0])).status).toBe("cancelled");
    await expect(via(1).start({ prompt: "Go." })).resolves.toMatchObject({ run: 1 });
  });

  test("odd text in any field, path or query is taken or refused, and never breaks the server", async () => {
    const h = await serverHarness(() => [write("a.md", "one\n", ' overwrite="true"'), "{}"], {
      databaseUrl: await createDatabase(),
    });
    const { session } = await h.admin.run();
    const ids = { session, call: "c1", workspace: "default", grant: "g", key: "k" };
    const usual = { prompt: "Go.", text: "Go.", decision: "deny", applied: true, user: "ada", roles: ["member"] };
    const failures = [];
    async function attempt(method: string, path: string, body?: object) {
      const { status, json, text } = await ask(h.url, h.admin.key, method, path, body);
      if (status >= 500 || (status >= 400 && !json.error.message)) failures.push([method, path, body, text]);
      const end = json?.run && (await untilItStops(h.admin, json)).last;
      if (end && end.status !== "done") failures.push([body, end]);
    }

    const odd = "a\0\ud800'\"";
    for (const route of ROUTES) {
      const pathWith = (changes = {}) => route.path.replace(/\{(\w+)\}/g, (_, name) => ({ ...ids, ...changes })[name]);
      const needed = route.name === "blame" ? { path: "a.md" } : {};
      const entries = Object.entries(route.body?.entries ?? {});
      const required = entries.filter(([, { type }]) => type !== "optional").map(([name]) => [name, usual[name]]);
      const body = route.body && { ...Object.fromEntries(required), ...(route.name === "stop" && { tool: "none" }) };
      for (const encoded of ["%00", "%ED%A0%80%zz%", "..%2F..%2F", "__proto__"]) {
        for (const [, name] of route.path.matchAll(/\{(\w+)\}/g))
          await attempt(route.method, `${pathWith({ [name]: encoded })}?${new URLSearchParams(needed)}`, body);
        for (const name of Object.keys(route.query?.entries ?? {})) {
          const query = Object.entries({ ...needed, [name]: encoded }).map((pair) => pair.join("="));
          await attempt(route.method, `${pathWith()}?${query.join("&")}`);
        }
      }
      for (const [name] of entries)
        for (const value of [odd, [odd], { [odd]: odd }])
          await attempt(route.method, pathWith(), { ...body, [name]: value });
    }
    await attempt("POST", "/runs", { prompt: "Go.", attachments: [{ name: odd, text: odd }] });
    await attempt("POST", "/runs", { prompt: "Go.", attachments: [{ name: odd, data: "AP8=" }] });
    await attempt("POST", "/audit/verify", { session: "\0", against: `legato-head:acme:%00:1:${"0".repeat(64)}` });
    expect(failures).toEqual([]);
    expect(h.logs.filter(({ level }) => level === "error")).toEqual([]);
  });
}
