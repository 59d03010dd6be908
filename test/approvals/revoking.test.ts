import { describe, expect, test, vi } from "vitest";
import { verifyStore } from "../../src/audit/verify.ts";
import { summarise } from "../../src/trace/sessions.ts";
import { cliHarness } from "../support/cli.ts";
import { append, finished, harness } from "../support/harness.ts";

const TENANT = "default";

describe("a grant", () => {
  test.each(["always", "session"])(
    "for %s that is revoked in mid-response no longer covers the next call",
    async (scope) => {
      let [asked, mayGoOn] = [0, false];
      const line = (text: string) => append("a.md", `${text}\n`);
      const h = await harness([[line("1"), line("2"), { until: () => mayGoOn }, line("3")], "Understood."], {
        policy: { mode: "ask" },
        onApproval: () => (++asked === 1 ? { decision: "allow", scope } : false),
      });
      const run = finished(h.runtime.run("Go.", { session: "going" }));
      await vi.waitFor(() => expect(h.read("a.md")).toBe("1\n2\n"), 20_000);
      const [grant] = await h.runtime.approvals.grants();
      expect(grant.session).toBe(scope === "session" ? "going" : null);

      await h.runtime.approvals.revoke(grant.id, { principal: { user: "bo", roles: ["approver"] } });
      expect(await h.runtime.approvals.grants()).toEqual([]);
      mayGoOn = true;
      expect([(await run).outcomes, asked]).toEqual([["ok", "ok", "denied"], 2]);

      const all = await h.store.listSessions({ tenant: TENANT });
      const sessions = all.map(({ session }) => session);
      expect(await h.store.scan({ tenant: TENANT, sessions, types: ["grant.revoked"] })).toMatchObject([
        { actor: "bo", facts: { grant: grant.id, session: "going" } },
      ]);
      expect(await verifyStore(h.store, TENANT, {})).toMatchObject({ ok: true, sessions: 2 });
      const own = all.find(({ session }) => session !== "going");
      expect(await summarise(h.store, own)).toMatchObject({ status: "done", prompt: `Revoke the grant ${grant.id}` });
    },
  );

  test("for a session can be given again once revoked, and ends with its session", async () => {
    let asked = 0;
    const h = await harness(() => `${append("a.md", "x\n")}Done.`, {
      policy: { mode: "ask" },
      onApproval: () => ++asked && { decision: "allow", scope: "session" },
    });
    const { session } = await h.run();
    await h.runtime.approvals.revoke((await h.runtime.approvals.grants())[0].id);
    for (const _ of [1, 2]) await h.run("Go.", { session });
    expect([asked, await h.store.listSessions({ tenant: TENANT })]).toMatchObject([2, [{ session }]]);

    await h.store.deleteSession({ tenant: TENANT, session });
    expect(await h.runtime.approvals.grants()).toEqual([]);
  });

  test("is listed and revoked on the command line while another process runs its session", async () => {
    let mayGoOn = false;
    const read = { call: "read_file", args: { path: "a.md" } };
    const h = await cliHarness([
      [append("a.md", "1\n"), read],
      [{ until: () => mayGoOn }, append("a.md", "2\n")],
    ]);
    const { session } = (await h.legato(["run", ...h.model, "--json", "--approvals", "park", "Go."])).last();
    await h.legato(["approve", session, "c1", "--scope", "session"]);
    const resumed = h.legato(["resume", session]);
    await vi.waitFor(() => expect(h.provider.requests).toHaveLength(2), 20_000);
    const [{ id }] = JSON.parse((await h.legato(["approvals", "--grants", "--json"])).stdout);
    expect(await h.legato(["approvals", "--revoke", id])).toMatchObject({ code: 0 });
    mayGoOn = true;
    expect([(await resumed).code, h.read("a.md")]).toEqual([3, "1\n"]);
  });
});
