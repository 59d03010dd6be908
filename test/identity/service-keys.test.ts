import { get } from "node:http";
import { expect, test } from "vitest";
import { createClient } from "../../src/client/index.ts";
import { connected, overHttp, sessionOf } from "../gateway/support.ts";
import { collect, dumpOf, eventually, gate, serverHarness } from "../server/support.ts";
import { auditOf, call, clientWith, refused, SHOP } from "./support.ts";

const FINANCE = { id: "refunds", tool: "refund", decision: "ask", approverRole: "finance" };

async function shop(replies: Parameters<typeof serverHarness>[0], rules: object[] = [FINANCE]) {
  const h = await serverHarness(replies);
  h.home.put("shop.mjs", SHOP);
  await h.setTenant("acme", { tools: ["./shop.mjs"], workspaces: false, rules });
  const { key, id } = await h.admin.createKey({ user: "shop", roles: ["finance", "vip"], service: true });
  const as = (user: string, roles?: string[], url = h.url) => clientWith({ url, key, user, roles });
  return { ...h, key, keyId: id, as };
}

test("each end user has their own sessions, and only the roles that the service names and has itself", async () => {
  const h = await shop(() => [call("refund")]);
  const [zoe, li] = [h.as("Zoë 100% 李", ["vip"]), h.as("li")];
  expect(await zoe.me()).toMatchObject({ user: "Zoë 100% 李", roles: ["member", "vip"], key: h.keyId });
  const { session } = await zoe.run();
  expect((await h.admin.session(session)).owner).toBe("Zoë 100% 李");
  expect([(await li.sessions()).sessions, (await li.approvals()).approvals]).toEqual([[], []]);
  await expect(li.session(session)).rejects.toMatchObject(refused(404));
  await expect(li.decide(session, "c1", { decision: "allow" })).rejects.toMatchObject(refused(403));
  await expect(zoe.decide(session, "c1", { decision: "allow" })).rejects.toMatchObject(refused(403));
  for (const role of ["admin", "approver", "legal"])
    await expect(h.as("li", [role]).me()).rejects.toMatchObject(refused(403, `not ${role}`));

  const { key } = await h.admin.createKey({ user: "root", roles: ["admin"], service: true });
  await expect(createClient({ url: h.url, key, user: "li" }).keys()).rejects.toMatchObject(refused(403));

  // Staff's names and the tenant's figures are not for customers.
  await h.admin.stop({ tenant: true, reason: "incident 7" });
  expect([(await li.stops()).stops, (await li.quota()).spent.tokens]).toEqual([[], 0]);
  await expect(li.run()).rejects.toMatchObject({
    code: "tenant-stopped",
    message: expect.not.stringMatching(/root|7/),
  });
});

test("a header or a context that the key may not send, or that names nobody, is refused with the cause", async () => {
  const h = await shop([]);
  const me = (key: string, headers: object) =>
    new Promise((resolve) =>
      get(`${h.url}/v1/me`, { headers: { authorization: `Bearer ${key}`, ...headers } }, async (response) => {
        const { user, error } = JSON.parse((await collect(response)).join(""));
        resolve([response.statusCode, user ?? error.message]);
      }),
    );
  // As curl sends it.
  expect(await me(h.key, { "legato-user": Buffer.from("Zoë 李").toString("latin1") })).toEqual([200, "Zoë 李"]);
  for (const name of ["", "100%", "%ff", "a%0Ab", "%20a", "a".repeat(129)])
    expect(await me(h.key, { "legato-user": name }), name).toEqual([400, expect.stringContaining("Legato-User must")]);
  expect(await me(h.key, { "legato-roles": "vip" })).toEqual([400, expect.stringContaining("Legato-User must")]);
  for (const header of ["Legato-User", "Legato-Roles"])
    expect(await me(h.admin.key, { [header]: "vip" })).toEqual([403, `Only a service key may send ${header}.`]);
  expect(() => createClient({ url: h.url, key: h.key, user: undefined })).toThrow("names nobody");

  await expect(h.admin.run({ context: {} })).rejects.toMatchObject(refused(403, "Only a service key"));
  await expect(h.admin.resume("any", { context: {} })).rejects.toMatchObject(refused(403, "Only a service key"));
  await expect(h.admin.rollback("any", { context: {} })).rejects.toMatchObject(refused(403, "Only a service key"));
  await expect(h.as("li").run({ context: { a: "é".repeat(33_000) } })).rejects.toMatchObject(refused(413, "65,536"));
  await expect(h.as("li").run({ context: [] })).rejects.toMatchObject(refused(400, "context"));
  for (const role of ["a,b", "Admin", "self", ""])
    await expect(h.admin.createKey({ user: "x", roles: [role] })).rejects.toMatchObject(refused(400, "roles.0"));
  expect((await h.admin.sessions()).sessions).toEqual([]);
});

test("a call that waits through another prompt and a restart runs with its own context, which is never in the clear", async () => {
  const rules = [{ ...FINANCE, when: "context.plan.startsWith('gold')" }];
  const h = await shop([[call("refund")], "It waits.", "Refunded."], rules);
  const first = await h.as("ada", ["vip"]).run({ context: { plan: "gold-and-private" } });
  expect(first.status).toBe("parked");
  await h.as("ada").run({ session: first.session, prompt: "Well?", context: { plan: "gold" } });
  await eventually(async () => expect(await h.control.runQueue.states()).toMatchObject([{ state: "parked" }]));
  expect(await dumpOf(h.database)).not.toContain("gold-and-private");

  await h.stop();
  const node = await h.startNode();
  await h.as("fran", ["finance"], node.url).decide(first.session, "c1", { decision: "allow" });
  await eventually(async () => expect(await node.control.runQueue.states()).toEqual([]));
  expect(h.provider.requests[2].text).toContain("paid ada member+vip 16");
  expect(await dumpOf(node.database)).not.toContain("gold-and-private");
});

test("a call that is approved while a later run is parked keeps its own context, and not that run's", async () => {
  const h = await shop([[call("refund", { order: 1 })], [call("refund", { order: 2 })], "Refunded."]);
  const { session } = await h.as("ada").run({ context: { plan: "gold" } });
  const later = await h.as("ada").run({ session, context: { plan: "platinum" } });
  const outputs = [];
  for (const id of ["c1", "c2"]) {
    await h.as("fran", ["finance"]).decide(session, id, { decision: "allow" });
    await eventually(async () => outputs.push(await h.admin.artifact(session, id)));
  }
  expect([later.status, outputs]).toEqual(["parked", ["paid ada member 4", "paid ada member 8"]]);
});

test("a resume needs the context again once the run has ended, and the audit names the user and the key of each step", async () => {
  const hold = gate();
  const h = await shop([["Wait", hold], ["Wait", hold], [call("refund")], "Refunded."]);
  const ada = h.as("ada");
  const started = await ada.start({ prompt: "Refund me.", context: { plan: "gold" } });
  const { session } = started;
  await eventually(() => expect(h.provider.requests).toHaveLength(1));
  await ada.steer(session, "Please.");
  await eventually(() => expect(h.provider.requests).toHaveLength(2));
  await ada.cancel(session);
  await collect(ada.events(started));
  await expect(ada.resume(session)).rejects.toMatchObject(refused(400, "had a context"));

  const other = await h.admin.createKey({ user: "desk", roles: ["finance"], service: true });
  const atDesk = (user: string, roles?: string[]) => createClient({ url: h.url, key: other.key, user, roles });
  const resumed = await atDesk("ada").resume(session, { context: { plan: "silver" } });
  await eventually(async () => expect((await ada.session(session)).status).toBe("needs-approval"));
  await atDesk("fran", ["finance"]).decide(session, "c1", { decision: "allow" });
  await collect(ada.events(resumed));
  await ada.share(session, "bo");
  expect(h.provider.requests[3].text).toContain("paid ada member 6");

  const records = await auditOf(h.admin, { session });
  const first = (type: string) => records.find((record) => record.type === type);
  const [shopKey, deskKey] = [`key:${h.keyId}`, `key:${other.id}`];
  for (const type of ["run.started", "run.steered", "run.ended", "session.shared"])
    expect(first(type), type).toMatchObject({ actor: "ada", user: "ada", via: shopKey });
  expect(first("run.resumed")).toMatchObject({ actor: "ada", via: deskKey });
  expect(first("approval.answered")).toMatchObject({ actor: "fran", user: "ada", via: deskKey });
  expect(first("call.settled")).toMatchObject({ user: "ada", via: shopKey, by: ["fran"] });
});

test("over MCP each end user has a session of their own, and revoking the key ends the runs of them all", async () => {
  const h = await shop(
    () => [call("refund")],
    [
      { ...FINANCE, user: "cy" },
      { id: "rest", tool: "refund", decision: "allow" },
    ],
  );
  const sessions = [];
  for (const user of ["ada", "bo"]) {
    const headers = { authorization: `Bearer ${h.key}`, "legato-user": user };
    const client = await connected(overHttp(`${h.url}/mcp`, h.key, { requestInit: { headers } }), "2026-07-28");
    sessions.push(await h.admin.session(sessionOf(await client.call("refund"))));
  }
  expect(sessions.map(({ owner }) => owner)).toEqual(["ada", "bo"]);

  const parked = await h.as("cy").run();
  await h.admin.revokeKey(h.keyId);
  expect((await collect(h.admin.events(parked))).at(-1).status).toBe("cancelled");
});
