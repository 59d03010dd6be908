import { describe, expect, it } from "vitest";
import { temporaryFolder } from "../support/harness.ts";
import { serverHarness, untilItStops } from "./support.ts";

describe("a caller's own session id", () => {
  it("starts the session, continues it, and is nobody else's to use", async () => {
    const h = await serverHarness(["One.", "Two.", "Other."]);
    const [ada, bo] = [await h.clientOf("ada", ["member"]), await h.clientOf("bo", ["member"])];
    const session = "ticket:7@shop.example";
    expect(await ada.run({ session })).toMatchObject({ session, run: 1, status: "done" });
    expect(await ada.run({ session })).toMatchObject({ session, run: 2, text: "Two." });
    await expect(bo.run({ session })).rejects.toMatchObject({ status: 404 });

    await h.setTenant("other");
    const outsider = await h.clientOf("ada", ["member"], "other");
    expect(await outsider.run({ session })).toMatchObject({ run: 1, text: "Other." });
    expect(h.provider.requests[2].raw).not.toContain("One.");
  });

  it("goes to one of two users who start it at once", async () => {
    const h = await serverHarness(() => "Hello.");
    const users = [await h.clientOf("ada", ["member"]), await h.clientOf("bo", ["member"])];
    for (let round = 0; round < 5; round++) {
      const request = { prompt: "Hi.", session: `race-${round}`, workspace: null };
      const results = await Promise.allSettled(users.map((user) => user.start(request)));
      expect(results.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
      const winner = users[results.findIndex(({ status }) => status === "fulfilled")];
      expect((await untilItStops(winner, request)).status).toBe("done");
    }
  });

  it.each([
    ["two words", 400, /not a session id/],
    ["../etc", 400, /not a session id/],
    ["mcp-client-1", 400, /gateway/],
    ["parent~c1", 404, /no such session/],
  ])("refuses %s", async (session, status, message) => {
    const { admin } = await serverHarness();
    await expect(admin.run({ session })).rejects.toMatchObject({ status, message: expect.stringMatching(message) });
    expect((await admin.sessions()).sessions).toEqual([]);
  });
});

describe("a run's tools and instructions on the server", () => {
  it("hold across an approval and a restart", async () => {
    const write = [{ call: "write_file", args: { path: "a.txt", content: "A" } }];
    const h = await serverHarness([write, "Written."], { settings: { mode: "ask", flow: "classic" } });
    const started = await h.admin.run({ tools: ["write_file"], instructions: "Answer in Dutch." });
    expect(started.status).toBe("parked");
    await h.stop();
    await h.startNode(Number(new URL(h.url).port));
    await h.admin.decide(started.session, "c1", { decision: "allow" });
    for await (const event of h.admin.events(started)) if (event.type === "run.ended") break;

    expect(h.provider.requests).toHaveLength(2);
    for (const request of h.provider.requests) {
      expect(request.raw).toContain("Answer in Dutch.");
      expect(request.tools).not.toContain("run_command");
    }
  });

  it("refuses a tool that the tenant lacks, and starts nothing", async () => {
    const { admin } = await serverHarness();
    await expect(admin.run({ session: "s", tools: ["wirte_file"] })).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining("Did you mean write_file?"),
    });
    await expect(admin.run({ workspace: null, tools: ["write_file"] })).rejects.toMatchObject({ status: 400 });
    expect((await admin.sessions()).sessions).toEqual([]);
  });
});

it("cancels a run that is parked on a call to a pack's tool", async () => {
  const pack = `export default [{ name: "mail", description: "Send mail.", inputSchema: { type: "object" }, execute() {} }];`;
  const tools = [temporaryFolder({ "shop.mjs": pack }).path("shop.mjs")];
  const h = await serverHarness([[{ call: "mail", args: {} }]], { settings: { tools } });
  const parked = await h.admin.run();
  await h.admin.cancel(parked.session);
  const { status, outcomes } = await untilItStops(h.admin, { ...parked, after: parked.last.id });
  expect([status, outcomes]).toEqual(["cancelled", ["skipped"]]);
  expect((await h.admin.approvals()).approvals).toEqual([]);
});
