import { hostname } from "node:os";
import Database from "libsql";
import { describe, expect, it } from "vitest";
import { append, untilHangUp } from "../support/harness.ts";
import { atOnce, eventually, recoveryHarness, shopHarness, tripwire } from "./support.ts";

describe("one writer to a session", () => {
  it("refuses a second writer by the holder's name, and replaces a dead one at once", async () => {
    const cli = await recoveryHarness([[append("a.txt", "1\n"), "Next", untilHangUp], "Done."]);
    const holder = cli.startRun();
    await eventually(() => cli.has("a.txt"));
    const { session } = await eventually(() => holder.events()[0]);

    for (const command of ["resume", "rollback"]) {
      const refused = await cli.legato([command, session]);
      expect(refused.code).toBe(1);
      expect(refused.stderr).toContain(`pid ${holder.child.pid}`);
      expect(refused.stderr).toContain(hostname());
    }
    expect((await cli.json("gc", "--retention", "0s")).value).toMatchObject({ deleted: [], inUse: [session] });

    // It has just renewed a 30-second lease, and a successor does not wait for one.
    holder.child.kill("SIGKILL");
    await holder.exited;
    expect((await cli.json("resume", session)).code).toBe(0);
    expect(cli.read("a.txt")).toBe("1\n");
  });

  it("lets one of two simultaneous resumes through", async () => {
    let oneHasEnded = false;
    const first = atOnce(`${append("a.txt", "1\n")}${append("a.txt", "2\n")}`);
    const cli = await recoveryHarness([first, [{ until: () => oneHasEnded }, "Done."]]);
    const session = await cli.crash("before", "a.txt");
    const both = [cli.json("resume", session), cli.json("resume", session)];
    expect(await Promise.race(both)).toMatchObject({ code: 1, stderr: expect.stringContaining("pid") });
    oneHasEnded = true;
    expect((await Promise.all(both)).map(({ code }) => code).sort()).toEqual([0, 1]);
    expect(cli.read("a.txt")).toBe("1\n2\n");
  });

  it("lands nothing from a writer that was stopped just before its rename, deposed and continued", async () => {
    const first = atOnce(`${append("a.txt", "1\n")}${append("b.txt", "2\n")}`);
    const replies = [first, `${append("a.txt", "3\n")}Done.`];
    const app = await shopHarness(replies, {}, { files: { "a.txt": "a\n" } });
    // A short lease would be renewed often, and a writer that freezes in a renewal keeps the whole database locked.
    const leaseMs = 600_000;
    const frozen = app.startShop("run", { leaseMs }, tripwire("SIGSTOP", "before", "a.txt"));
    await eventually(() => frozen.output.stderr.includes("tripped"));
    const database = new Database(app.database);
    database.exec("UPDATE legato_sessions SET expires_at = 1");
    database.close();

    expect((await app.shop("resume")).last).toMatchObject({ status: "done" });
    const journal = (await app.json("sessions", "shop")).value;
    frozen.child.kill("SIGCONT");
    expect((await frozen.exited).last).toMatchObject({ status: "failed", error: { code: "lease-lost" } });

    expect([app.read("a.txt"), app.read("b.txt")]).toEqual(["a\n1\n3\n", "2\n"]);
    expect(app.list()).toEqual(["a.txt", "b.txt"]);
    expect((await app.json("sessions", "shop")).value).toEqual(journal);
    expect(app.provider.requests).toHaveLength(2);
  });
});
