import { describe, expect, it } from "vitest";
import { defineTool } from "../../src/index.ts";
import { append, finished, harness, untilHangUp, write } from "../support/harness.ts";
import { atOnce, eventually, recoveryHarness } from "./support.ts";

const halfWritten = '<act:write_file path="b.txt">\nfirst half\n';

describe("a cancel", () => {
  it.each(["SIGINT", "SIGTERM"] as const)("by %s closes the stream, settles every call and resumes", async (signal) => {
    const rest = '<act:continue_call call="c2">\nsecond half\n</act:continue_call>\nDone.';
    const first = atOnce(append("a.txt", "1\n") + halfWritten);
    const cli = await recoveryHarness([{ ...first, pieces: [...first.pieces, untilHangUp] }, rest]);
    const running = cli.startRun();
    await eventually(() => cli.has("a.txt"));
    running.child.kill(signal);

    const { code, last, outcomes, stderr } = await running.exited;
    const { session, status } = last();
    expect([code, status]).toEqual([130, "cancelled"]);
    expect(outcomes()).toEqual(["ok", "incomplete"]);
    expect(stderr).toContain(`legato resume ${session}`);
    await cli.provider.requests[0].done;
    expect(cli.provider.requests[0].hungUp).toBe(true);
    expect(cli.list()).toEqual(["a.txt"]);

    expect((await cli.json("resume", session)).code).toBe(0);
    expect([cli.read("a.txt"), cli.read("b.txt")]).toEqual(["1\n", "first half\nsecond half\n"]);
  });

  it("by abortSignal lets the running effect finish, skips the queued one and resumes", async () => {
    const cancel = new AbortController();
    let charges = 0;
    const charge = defineTool({
      name: "charge",
      description: "Charges the card.",
      inputSchema: { type: "object" },
      async execute() {
        cancel.abort();
        await new Promise(setImmediate);
        return `Charge ${++charges}.`;
      },
    });
    const queued = { call: "write_file", args: { path: "receipt.txt", content: "paid\n" } };
    const app = await harness([[{ call: "charge", args: {} }, queued], '<act:redo call="c2"/>\nDone.'], {
      tools: [charge],
      onApproval: () => app.provider.requests[0].done.then(() => true),
    });
    const cancelled = await app.run("Pay.", { abortSignal: cancel.signal });
    expect(cancelled).toMatchObject({ status: "cancelled", outcomes: ["ok", "skipped"] });
    expect(app.list()).toEqual([]);

    expect(await finished(app.runtime.resume(cancelled.session))).toMatchObject({ status: "done", outcomes: ["ok"] });
    expect(app.told(1)).toContain("Charge 1.");
    expect([charges, app.read("receipt.txt")]).toEqual([1, "paid\n"]);
  });
});

describe("a refusal mid-stream", () => {
  it.each(["chat", "anthropic"] as const)("says what had landed and how to undo just that (%s)", async (format) => {
    const landed = { until: () => cli.has("a.txt") };
    const refused = { pieces: [write("a.txt", "1\n"), halfWritten, landed], stop: "refusal" as const };
    const cli = await recoveryHarness([write("earlier.txt", "0\n"), refused], { format });
    const { code, last, stderr } = await cli.run();
    expect([code, last().error.code]).toEqual([1, "refusal"]);
    expect(cli.list()).toEqual(["a.txt", "earlier.txt"]);
    expect(cli.provider.requests).toHaveLength(2);
    expect(stderr).toContain("Already applied: c2 write_file a.txt.");

    const [, advice] = /`legato (rollback [^`]+)`/.exec(stderr) ?? [];
    expect((await cli.legato(advice.split(" "))).code).toBe(0);
    expect(cli.list()).toEqual(["earlier.txt"]);
  });
});
