import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { readTenantSettings } from "../../src/server/tenants/settings.ts";
import { listen } from "../mcp/support.ts";
import { cliHarness } from "../support/cli.ts";
import { append, untilHangUp, write } from "../support/harness.ts";
import { eventually, gate, metric, serverHarness, untilItStops } from "./support.ts";

test("a webhook is signed, is tried again after a failure and a restart, and comes once for a question", async () => {
  const secret = `whsec_${Buffer.from("dummy-webhook-secret").toString("base64")}`;
  const received = [];
  const { url } = await listen(async (incoming, outgoing) => {
    const body = Buffer.concat(await incoming.toArray()).toString();
    outgoing.writeHead(received.push({ body, headers: incoming.headers }) === 1 ? 500 : 204).end();
  });
  const h = await serverHarness([[write("a.md", "private words\n"), "Done."]], {
    settings: { mode: "ask", webhook: { url, secret } },
  });
  const { session } = await h.admin.run();
  await eventually(async () => expect(await metric(h.url, 'legato_webhook_attempts_total{outcome="failed"}')).toBe(1));
  const [{ id: question }] = (await h.admin.approvals()).approvals;
  // Brings the next attempt forward, for when the server is back.
  await h.database.run("UPDATE legato_outbox SET next_at = ?", Date.now() + 300);
  await h.stop();
  const { database, control } = await h.startNode(Number(new URL(h.url).port));
  const outbox = () => database.all("SELECT attempts, next_at FROM legato_outbox");
  await eventually(async () => expect(await outbox()).toEqual([{ attempts: 2, next_at: null }]));

  for (const { body, headers } of received) {
    expect(new Webhook(secret).verify(body, headers)).toMatchObject({
      type: "approval.requested",
      data: { tenant: "acme", session, call: "c1", question, tool: "write_file", user: "root" },
    });
    expect([headers["webhook-id"], body.includes("private")]).toEqual([received[0].headers["webhook-id"], false]);
    expect(() => new Webhook(secret).verify(body.replace("c1", "c2"), headers)).toThrow();
  }
  await untilItStops(h.admin, await h.admin.resume(session));
  await eventually(async () => expect(await control.runQueue.states()).toMatchObject([{ state: "parked" }]));
  expect([await outbox(), received.length]).toEqual([[{ attempts: 2, next_at: null }], 2]);
});

test("a webhook that could never be delivered or verified is refused with its line", () => {
  const read = (webhook) => () =>
    readTenantSettings({ text: JSON.stringify({ webhook }), file: "a.yaml" }, "unchecked");
  const [url, secret] = ["http://127.0.0.1:1/", "dummy-webhook-secret"];
  expect(read({ url: "http://ada:dummy@127.0.0.1:1/", secret })).toThrow("a.yaml:1: url cannot hold a user");
  expect(read({ url, secret: "short" })).toThrow("at least 16");
  expect(read({ url, secret: `whsec_${secret}` })).toThrow("base64");
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the settings file's own syntax
  expect(read({ url, secret: "whsec_${SECRET}" })).not.toThrow();
});

test("health and metrics need no key, count what happened, and name nobody", async () => {
  const h = await serverHarness([[write("a.md", "one\n"), "Done."]]);
  const { session, last } = await h.admin.run();
  expect(await (await fetch(`${h.url}/healthz`)).json()).toEqual({ ok: true });
  for (const [series, value] of Object.entries({
    'legato_runs_total{status="done"}': 1,
    'legato_calls_total{outcome="ok"}': 1,
    'legato_tokens_total{kind="output"}': last.usage.outputTokens,
    'legato_http_request_duration_seconds_count{method="POST",route="/runs",status="202"}': 1,
    legato_runs_active: 0,
  }))
    expect(await metric(h.url, series), series).toBe(value);
  expect(await (await fetch(`${h.url}/metrics`)).text()).not.toMatch(new RegExp(`acme|"root"|${session}`));
});

describe("the command", () => {
  async function serve(h, flags: string[] = []) {
    const started = h.start(["serve", "--json", "--port", "0", ...h.model, "--mode", "edit", "-C", h.root, ...flags]);
    await eventually(() => expect(started.events(), started.output.stderr).toHaveLength(1));
    return { ...started, ...started.events()[0] };
  }

  test("prints a key once, picks a run up after kill -9, and lets one finish at SIGTERM", async () => {
    const hold = gate();
    const h = await cliHarness([
      [append("a.md", "one\n"), untilHangUp],
      [append("a.md", "two\n"), hold, append("a.md", "three\n"), "Private answer."],
    ]);
    const first = await serve(h);
    const { port } = new URL(first.url);
    expect([first.url, first.key]).toEqual([`http://127.0.0.1:${port}`, expect.stringMatching(/^lgt_/)]);
    const rival = await h.legato(["serve", "--port", port]);
    expect([rival.code, rival.stdout, rival.stderr]).toEqual([2, "", expect.stringContaining("it is in use")]);

    const client = createClient(first);
    const { session } = await client.start({ prompt: "Private prompt." });
    await eventually(() => expect(h.has("a.md")).toBe(true));
    first.child.kill("SIGKILL");
    await first.exited;
    const second = await serve(h, ["--port", port]);
    expect(second.key).toBeNull();
    await eventually(() => expect(h.read("a.md")).toBe("one\ntwo\n"));
    const watching = await fetch(`${first.url}/v1/sessions/${session}/events`, {
      headers: { authorization: `Bearer ${first.key}` },
    });

    second.child.kill("SIGTERM");
    await eventually(async () => expect((await fetch(`${first.url}/healthz`)).status).toBe(503));
    await expect(client.start({ prompt: "More." })).rejects.toMatchObject({ status: 503 });
    hold.open();
    expect(await watching.text()).toContain('"status":"done"');
    expect([(await second.exited).code, h.read("a.md")]).toEqual([0, "one\ntwo\nthree\n"]);

    const log = first.output.stderr + second.output.stderr;
    const lines = log.trim().split("\n");
    expect(lines.map((line) => JSON.parse(line))).toContainEqual(expect.objectContaining({ session, status: "done" }));
    expect(log).not.toMatch(new RegExp(`Private|dummy-key|${first.key.slice(-20)}`));
  });

  test("manages tenants, keys and stops from another process, while the server runs", async () => {
    const hold = gate();
    const h = await cliHarness([
      ["Wait.\n", hold, write("a.md", "one\n"), untilHangUp],
      ["Wait. ", untilHangUp],
    ]);
    const { url } = await serve(h);
    const legato = async (...args: string[]) => (await h.legato([...args, "--json"])).last();
    h.home.put(
      "acme.yaml",
      Buffer.from(`\ufeffmodel: compatible/scripted\r\nworkspaces: true\r\nbaseUrl: ${h.provider.url}\r\n`, "utf16le"),
    );
    await legato("tenants", "add", "acme", "--config", h.home.path("acme.yaml"));
    const { key, id } = await legato("keys", "create", "--tenant", "acme", "--user", "ada", "--role", "admin");
    const ada = createClient({ url, key });
    const started = await ada.start({ prompt: "Go." });
    await eventually(() => expect(h.provider.requests).toHaveLength(1));
    await legato("tenants", "stop", "acme", "--tool", "write_*");
    hold.open();
    await eventually(() => expect(h.provider.requests[1]?.text).toContain("has stopped write_*"));

    expect(await legato("tenants", "stop", "acme", "--reason", "unpaid")).toMatchObject({ cancelled: 1 });
    expect((await untilItStops(ada, started)).status).toBe("cancelled");
    await expect(ada.start({ prompt: "Go." })).rejects.toThrow("unpaid");
    await ada.stop({ tenant: true });
    expect((await ada.liftStop()).stops).toHaveLength(2);
    await expect(ada.liftStop()).rejects.toMatchObject({ status: 403 });
    await legato("tenants", "start", "acme");
    expect((await ada.stops()).stops).toMatchObject([{ tool: "write_*" }]);

    h.home.put("acme.yaml", "mode: edit\nquotas: { concurrentRun: 2 }\n");
    const broken = await h.legato(["tenants", "set", "acme", "--config", h.home.path("acme.yaml")]);
    expect([broken.code, broken.stderr]).toEqual([2, expect.stringMatching(/acme.yaml:2: .*concurrentRuns/)]);
    h.home.put("acme.yaml", "\n");
    const empty = await h.legato(["tenants", "set", "acme", "--config", h.home.path("acme.yaml")]);
    expect([empty.code, empty.stderr]).toEqual([2, expect.stringContaining("is empty")]);
    expect(await ada.me()).toMatchObject({ mode: "ask", model: "compatible/scripted" });
    expect(await legato("keys", "revoke", key)).toMatchObject({ id, revokedAt: expect.any(Number) });
    await expect(ada.me()).rejects.toMatchObject({ status: 401 });
  });
});
