import { describe, expect, test } from "vitest";
import { legato } from "../audit/harness.ts";
import { temporaryFolder, write } from "../support/harness.ts";
import { describePostgres } from "../support/postgres.ts";
import { eventually, serverHarness } from "./support.ts";

test("serve stops at once, and makes no key, if the default tenant's settings cannot be used", async () => {
  const { root } = temporaryFolder();
  const { code, stdout, stderr } = await legato(root, root, ["serve", "--port", "0", "-C", root]);
  expect([code, stdout, stderr]).toEqual([2, "", expect.stringContaining("holds the server's own")]);
  expect((await legato(root, root, ["keys", "list", "--json"])).stdout).not.toContain("admin");
});

describe("on SQLite", () => cases(async () => undefined));
describePostgres("on PostgreSQL", (server) => cases(() => server().createDatabase()));

function cases(createDatabase: () => Promise<string | undefined>) {
  test("gc keeps a session that is owed a run, and erasure leaves nothing of one in the server's tables", async () => {
    const databaseUrl = await createDatabase();
    const webhook = { url: "http://127.0.0.1:1/", secret: "dummy-webhook-secret" };
    const h = await serverHarness([[write("a.md", "one\n"), "Done."]], {
      databaseUrl,
      settings: { mode: "ask", contextWindow: 4000, webhook },
    });
    const ada = await h.clientOf("ada", ["member"]);
    const { session: parked } = await ada.start({ prompt: "Go." }, { idempotencyKey: "order-7" });
    const { session: failed } = await ada.run({ prompt: "word ".repeat(10_000) });
    await eventually(async () =>
      expect(await h.control.runQueue.find({ tenant: "acme", session: parked })).toMatchObject({ state: "parked" }),
    );
    await h.stop();

    // As if no worker had come yet: the prompts and the steer are in no journal.
    const { store, database, control } = h.connect();
    for (const [session, user] of Object.entries({ queued: "ada", steered: "bo", other: "bo" })) {
      await store.createSession({ tenant: "acme", session }, null, Date.now());
      const spec = { principal: { tenant: "acme", user }, choices: {}, input: { prompt: "Private." } };
      await control.runQueue.admit({ tenant: "acme", session, run: 1, afterSeq: 0, spec }, 10);
    }
    const steer = { kind: "steer", by: "ada", roles: [], text: "Private." } as const;
    await control.runQueue.post({ tenant: "acme", session: "steered" }, steer);

    const place = ["--tenant", "acme", "--json", ...(databaseUrl ? ["--database-url", databaseUrl] : [])];
    const operator = async (...args: string[]) =>
      JSON.parse((await legato(h.home.root, h.home.root, [...args, ...place])).stdout);
    const sessionsIn = async (table: string) => {
      const rows = JSON.stringify(await database.all(`SELECT * FROM legato_${table}`));
      return [parked, failed, "queued", "steered", "other"].filter((session) => rows.includes(session));
    };
    const tables = () => Promise.all(["jobs", "inbox", "requests", "outbox"].map(sessionsIn));

    for (const flags of [["--dry-run"], []]) {
      const { deleted, inUse } = await operator("gc", "--retention", "0", ...flags);
      expect([deleted, inUse.length]).toEqual([[failed], 4]);
    }
    expect(await tables()).toEqual([[parked, "queued", "steered", "other"], ["steered"], [parked], [parked]]);

    const erase = ["audit", "erase", "--user", "ada", "--reason", "asked", "--yes", "--no-rewrite"];
    expect(await operator(...erase)).toMatchObject({
      sessions: [{ session: parked }, { session: "queued" }],
      shared: [{ session: "steered" }],
    });
    await operator(...erase, "--shared");
    expect(await tables()).toEqual([["other"], [], [], []]);
    expect(await operator("audit", "verify")).toMatchObject({ ok: true });
  });
}
