import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { ask, collect, serverHarness } from "../server/support.ts";
import { cliHarness } from "../support/cli.ts";
import { write } from "../support/harness.ts";
import { auditOf, refused } from "./support.ts";

const session = ".admin";

test("keys, stops and grants are on record with who changed them, and outlast their sessions", async () => {
  const h = await serverHarness([[write("a.md", "x\n")], "Done."], { settings: { mode: "ask" } });
  const before = (await auditOf(h.admin, { session })).length;
  const made = await h.admin.createKey({ user: "shop", roles: ["finance"], service: true });
  for (const _again of [1, 2]) await h.admin.revokeKey(made.id);
  await h.admin.stop({ tool: "fetch_url", reason: "private words" });
  await h.admin.liftStop("fetch_url");
  const run = await h.admin.run();
  await h.admin.decide(run.session, "c1", { decision: "allow", scope: "always" });
  await collect(h.admin.events(run));
  const [grant] = (await h.admin.grants()).grants;
  await h.admin.revokeGrant(grant.id);
  await h.store.deleteSession({ tenant: "acme", session: run.session });

  const records = (await auditOf(h.admin)).slice(before);
  const root = { session, actor: "root", via: `key:${h.admin.keyId}` };
  expect(records).toMatchObject([
    { ...root, type: "key.created", user: "shop", outcome: `made service key ${made.id} as member, finance` },
    { ...root, type: "key.revoked", user: "shop", outcome: `revoked key ${made.id}` },
    { ...root, type: "stop.made", tool: "fetch_url" },
    { ...root, type: "stop.lifted", tool: "fetch_url" },
    { session, actor: "root", type: "grant.made", tool: "write_file", outcome: `made grant ${grant.id} for always` },
    { ...root, type: "grant.ended", outcome: `revoked grant ${grant.id}` },
  ]);
  const csv = await (await h.admin.exportAudit({ format: "csv" })).text();
  expect(csv).toContain(`"${root.via}"`);
  for (const secret of [made.key.slice(-64), "private words"])
    expect(csv + JSON.stringify(records)).not.toContain(secret);

  expect((await h.admin.sessions()).sessions).toEqual([]);
  for (const path of ["", "/events", "/trace"])
    expect((await ask(h.url, h.admin.key, "GET", `/sessions/${session}${path}`)).status).toBe(404);
  await expect(h.admin.run({ session })).rejects.toMatchObject({ name: "ApiError" });
  await expect((await h.clientOf("bo", ["member"])).exportAudit({ session })).rejects.toMatchObject(refused(403));
});

test("a record that is altered, and a log that is cut short, are found", async () => {
  const h = await serverHarness();
  const against = await (await h.admin.exportAudit({ heads: true })).text();
  expect(await h.admin.verifyAudit({ against })).toMatchObject({
    ok: true,
    sessions: 0,
    hasAdminLog: true,
    anchored: 1,
  });
  await h.database.run("UPDATE legato_records SET envelope = replace(envelope, 'root', 'toor') WHERE tenant = 'acme'");
  expect((await h.admin.verifyAudit({ session })).problems[0]).toMatchObject({ session, fault: "altered" });
  for (const table of ["records", "sessions"])
    await h.database.run(`DELETE FROM legato_${table} WHERE tenant = 'acme'`);
  expect((await h.admin.verifyAudit({ against })).problems).toMatchObject([{ session, fault: "deleted" }]);
});

test("a change that cannot be put on record is not made", async () => {
  const h = await serverHarness();
  await h.database.run(
    "CREATE TRIGGER no_room BEFORE INSERT ON legato_records BEGIN SELECT RAISE(ABORT, 'no room'); END",
  );
  await expect(h.admin.createKey({ user: "unseen", roles: ["admin"] })).rejects.toMatchObject({ name: "ApiError" });
  expect((await h.admin.keys()).keys).toMatchObject([{ user: "root" }]);
});

test("the operator's commands are on record too, without the settings' values, and gc and erase leave the log", async () => {
  const first = "secrets: { crm: dummy-crm-secret }\nmode: ask\nmaxRounds: 5\n";
  const second = "maxRounds: 5\nsecrets: { crm: dummy-new-secret }\nflow: native\n";
  const h = await cliHarness([], { files: { "first.yaml": first, "second.yaml": second } });
  const legato = async (line: string) => {
    const { code, stdout, stderr } = await h.legato(line.split(" "));
    return code === 0 ? stdout : `${code} ${stderr}`;
  };
  await legato("tenants add acme --config first.yaml");
  await legato("tenants set acme --config second.yaml");
  const key = JSON.parse(await legato("keys create --tenant acme --user shop --service --role finance --json"));
  expect(key).toMatchObject({ service: true, roles: ["member", "finance"] });
  await legato("tenants stop acme");
  await legato("gc --tenant acme --retention 0s --max-size 1KB");
  expect(await legato("audit erase --session .admin --tenant acme --reason why --yes")).toMatch(/^2 .*never erased/);

  const exported = await legato("audit export --tenant acme");
  const records = exported
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ kind }) => kind === "record");
  expect(records.map(({ via, outcome }) => `${via} ${outcome}`)).toEqual([
    "cli added",
    "cli changed secrets, mode, flow",
    `cli made service key ${key.id} as member, finance`,
    "cli stopped the tenant",
  ]);
  expect(JSON.parse(records[1].envelope).facts.settings).toBe(createHash("sha256").update(second).digest("hex"));
  expect(exported).not.toContain("dummy-");
  h.put("export.jsonl", exported);
  expect(await legato("audit verify --file export.jsonl")).toContain("4 records in 0 sessions and the admin log");
});
