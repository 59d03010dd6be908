import { expect, test } from "vitest";
import { eventually, gate, serverHarness, untilItStops } from "../server/support.ts";
import { describePostgres } from "../support/postgres.ts";
import { counter, LINES, startCounting } from "./support.ts";

describePostgres("one server on PostgreSQL", (postgres) => {
  test("answers 503 and writes nothing while the database is away, and finishes its runs when it returns", async () => {
    const hold = gate();
    const h = await serverHarness(counter(hold.until), { databaseUrl: await postgres().createDatabase() });
    const counting = await startCounting(h.admin, h.home.path("workspaces/acme"), "outage", 3);
    const following = Promise.all(counting.runs.map((run) => untilItStops(h.admin, run)));
    await counting.untilHalfWay();
    await postgres().crash();
    hold.open();

    const interrupted = () =>
      new Set(h.logs.flatMap((line) => (/taken up again/.test(line.message) ? line.session : [])));
    await eventually(() => expect(interrupted().size).toBe(3));
    const headers = { authorization: `Bearer ${h.admin.key}` };
    const refused = await fetch(`${h.url}/v1/runs`, { method: "POST", headers, body: '{"prompt":"Go."}' });
    expect([refused.status, (await fetch(`${h.url}/healthz`)).status]).toEqual([503, 503]);
    expect(await refused.text()).not.toMatch(new RegExp(`${postgres().port}|127.0.0.1|dummy-password`));
    counting.expectLines(3);

    await postgres().restart();
    for (const { status, outcomes } of await following)
      expect([status, outcomes]).toEqual(["done", Array(LINES).fill("ok")]);
    counting.expectLines(LINES);
    expect(JSON.stringify([await following, h.logs])).not.toContain("dummy-password");
    expect(await h.admin.verifyAudit()).toMatchObject({ ok: true, sessions: 3 });
  });
});
