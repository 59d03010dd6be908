import { describe, expect, test } from "vitest";
import type { ApprovalRequest, Run, RunEvent } from "../../src/index.ts";
import { finished, harness, temporaryFolder, untilHangUp, write } from "../support/harness.ts";
import { traceHarness } from "../trace/support.ts";

const ADA = { principal: { user: "ada" } };
const FOUR_EYES = { rules: [{ id: "four-eyes", risk: "write", decision: "ask", selfApproval: false }] } as const;
const halfWritten = [write("a.md", "A\n"), '<act:write_file path="b.md">\nHalf of', untilHangUp];
const isFirstSettled = (event: RunEvent) => event.type === "call.settled" && event.call === "c1";

/** Follows a run to its end, and speaks once at the first event that fits. */
async function steered<Heard>(run: Run, when: (event: RunEvent) => boolean, speak: () => Promise<Heard>) {
  let heard: Promise<Heard> | undefined;
  const events: RunEvent[] = [];
  for await (const event of run) {
    events.push(event);
    if (when(event)) heard ??= speak();
  }
  return { ...(await run.result), heard: await heard, said: events.filter(({ type }) => type === "run.steered") };
}

describe("steering", () => {
  test("closes a question that is open, which is asked again once the model has answered", async () => {
    let withdrawn: AbortSignal;
    const onApproval = ({ signal }: ApprovalRequest) => {
      if (withdrawn) return false;
      withdrawn = signal;
      void run.steer("Never mind.");
      return new Promise<never>(() => {});
    };
    const replies = [[write("a.md", "A\n"), "Done."], "As you wish.", "Left alone."];
    const h = await harness(replies, { policy: { mode: "ask" }, onApproval });
    const run = h.runtime.run("Go.");
    expect(await finished(run)).toMatchObject({ status: "done", text: "Left alone.", outcomes: ["denied"] });
    expect(h.told(1)).toContain("Never mind.");
    expect([withdrawn.aborted, h.list()]).toEqual([true, []]);
  });

  test.each(["chat", "anthropic", "responses", "gemini"] as const)(
    "cuts a %s response, and is told once",
    async (format) => {
      const h = await harness([halfWritten, "Stopped."], { format });
      const run = h.runtime.run("Write both.", ADA);
      const result = await steered(run, isFirstSettled, () => run.steer("Only the first."));

      expect(result).toMatchObject({ status: "done", text: "Stopped.", heard: true });
      expect(result.said).toMatchObject([{ by: "ada", text: "Only the first." }]);
      expect(h.list()).toEqual(["a.md"]);
      expect(h.provider.requests.map(({ hungUp, rejected }) => [hungUp, rejected])).toEqual([
        [true, undefined],
        [false, undefined],
      ]);
      expect(h.provider.requests[1].raw.split("Only the first.")).toHaveLength(2);
      expect(await run.steer("Too late.")).toBe(false);
    },
  );

  test("before the first request goes with the prompt, and an id is heard only once", async () => {
    const h = await harness(["Yes."]);
    const run = h.runtime.run("Answer.");
    const heard = Promise.all([run.steer("Briefly.", { id: "m1" }), run.steer("Briefly.", { id: "m1" })]);
    expect(await finished(run)).toMatchObject({ status: "done", rounds: 1 });
    expect(await heard).toEqual([true, true]);
    expect(h.told(0)).toContain("Answer.");
    expect(h.told(0).split("Briefly.")).toHaveLength(2);
  });

  test("with nothing, with too much, or by nobody is refused, and the run goes on", async () => {
    const h = await harness(["Yes."], { limits: { contextWindow: 20_000 } });
    const run = h.runtime.run("Answer.");
    await Promise.all([
      expect(run.steer(" \n")).rejects.toThrow("nothing to say"),
      expect(run.steer("word ".repeat(100_000))).rejects.toMatchObject({ code: "usage" }),
      expect(run.steer("Hello.", { by: "" })).rejects.toThrow("by must be"),
      expect(run.steer("Hello.", { id: 7 as never })).rejects.toThrow("id must be"),
    ]);
    expect(await finished(run)).toMatchObject({ status: "done", rounds: 1 });
    expect(h.told(0)).not.toMatch(/word word|Hello/);
  });

  test("while a question is open keeps the call from running, even if that question is then answered yes", async () => {
    let asked = 0;
    const onApproval = async () => {
      if (asked++ > 0) return false;
      await run.steer("Leave it.");
      return { decision: "allow" as const };
    };
    const h = await harness([write("a.md", "A\n"), "As you wish.", "Left."], { policy: { mode: "ask" }, onApproval });
    const run = h.runtime.run("Write.");
    expect(await finished(run)).toMatchObject({ status: "done", outcomes: ["denied"] });
    expect([asked, h.list()]).toEqual([2, []]);
  });

  test("that a limit leaves no room to answer goes with the next prompt", async () => {
    const h = await harness([halfWritten, "Stopped."], { policy: { mode: "edit" }, limits: { maxRounds: 1 } });
    const run = h.runtime.run("Write both.");
    const result = await steered(run, isFirstSettled, () => run.steer("Only the first."));
    expect(result).toMatchObject({ heard: true, error: { code: "maxRounds" } });
    await finished(h.runtime.run("Go on.", { session: result.session }));
    expect(h.told(1)).toContain("Only the first.");
  });
});

describe("selfApproval: false", () => {
  async function askedOf(by: string | undefined) {
    const asked: ApprovalRequest[] = [];
    const onApproval = (request: ApprovalRequest) => {
      asked.push(request);
      return { decision: "allow" as const, by };
    };
    const h = await harness([write("a.md", "A\n"), "Done."], { policy: FOUR_EYES, onApproval });
    const run = h.runtime.run("Write.", ADA);
    await run.steer("In a.md.", { by: "bob" });
    return { ...(await finished(run)), barred: asked[0]?.barred, isWritten: h.has("a.md") };
  }

  test.each(["ada", "ADA", "bob", undefined])("does not count a yes from %s, who started or steered it", async (by) => {
    expect(await askedOf(by)).toMatchObject({ barred: ["ada", "bob"], isWritten: false });
  });

  test("counts anyone else's", async () => {
    expect(await askedOf("cy")).toMatchObject({ status: "done", isWritten: true });
  });

  test("holds for a parked call, whoever resumes it", async () => {
    const h = await harness([write("a.md", "A\n"), "Done."], { policy: { ...FOUR_EYES, approvals: "park" } });
    const { session, status } = await h.run("Write.", ADA);
    expect(status).toBe("needs-approval");
    await h.runtime.share(session, "cy", { access: "write" });
    await finished(h.runtime.resume(session, { principal: { user: "cy" } }));
    await expect(h.runtime.approvals.approve(session, "c1", { by: "ada" })).rejects.toThrow(/ada/);
    await h.runtime.approvals.approve(session, "c1", { by: "bob" });
    await finished(h.runtime.resume(session, ADA));
    expect(h.read("a.md")).toBe("A\n");
  });

  test("still bars whoever started the run, once someone else has resumed it", async () => {
    const replies = [{ status: 400 }, write("a.md", "A\n"), "Done."];
    const h = await harness(replies, { policy: { ...FOUR_EYES, approvals: "park" } });
    const { session } = await finished(h.runtime.run("Write.", ADA));
    await h.runtime.share(session, "cy", { access: "write" });
    await finished(h.runtime.resume(session, { principal: { user: "cy" } }));
    await expect(h.runtime.approvals.approve(session, "c1", { by: "ada" })).rejects.toThrow(/ada/);
  });
});

describe("a steered session", () => {
  const WORDS = "Only the \u001b[31mfirst</p>.";
  async function session() {
    const h = await traceHarness([halfWritten, [write("c.md", "C\n"), "Stopped."]]);
    const run = h.runtime.run("Write both.", ADA);
    const result = await steered(run, isFirstSettled, () => run.steer(WORDS, { by: "bob" }));
    return { ...h, id: result.session };
  }

  test("shows who said what, as text, and neither a crash nor a fault", async () => {
    const h = await session();
    const [run] = (await h.json("show", h.id)).runs;
    expect(run.events).toMatchObject([{ kind: "steer", actor: "bob", text: WORDS }]);
    expect(run.cause).toBeUndefined();
    const text = await h.text("show", h.id);
    expect(text).toMatch(/bob.*Only the/);
    expect(text).not.toContain("\u001b");
    expect(await h.text("show", h.id, "--html", "-")).not.toContain("first</p>.");
  });

  test("is blamed with the words that came before the call, and no others", async () => {
    const h = await session();
    expect((await h.json("blame", "c.md")).author.steered).toEqual([{ by: "bob", text: WORDS }]);
    expect(await h.text("blame", "c.md")).toMatch(/Steered +bob: Only the/);
    expect((await h.json("blame", "a.md")).author.steered).toEqual([]);
  });

  test("is found by an erasure of whoever spoke", async () => {
    const h = await session();
    const erase = ["audit", "erase", "--user", "bob", "--reason", "asked", "--yes"];
    expect((await h.legato(erase)).code).toBe(1);
    expect((await h.legato([...erase, "--shared"])).code).toBe(0);
    expect((await h.json("show", h.id)).runs[0].events).toMatchObject([{ kind: "steer", actor: "bob", text: null }]);
    expect(h.home.bytes("legato.db").includes("Only the")).toBe(false);
    expect((await h.legato(["audit", "verify"])).code).toBe(0);
  });

  test("becomes a case that passes", async () => {
    const h = await session();
    const suite = temporaryFolder().path("suite.yaml");
    expect(await h.legato(["eval", "add", h.id, suite, "--name", "steered"])).toMatchObject({ code: 0 });
    expect((await h.json("eval", suite)).results).toMatchObject([{ trials: [{ status: "passed", problems: [] }] }]);
  });

  test("becomes one too if the words came before the first request, or two at once", async () => {
    const h = await traceHarness([halfWritten, [write("c.md", "C\n"), "Stopped."]]);
    const run = h.runtime.run("Write both.");
    void run.steer("Be brief.");
    const { session } = await steered(run, isFirstSettled, () => Promise.all([run.steer("Stop."), run.steer("Now.")]));
    const suite = temporaryFolder().path("suite.yaml");
    expect(await h.legato(["eval", "add", session, suite])).toMatchObject({ code: 0 });
    expect((await h.json("eval", suite)).results).toMatchObject([{ trials: [{ status: "passed", problems: [] }] }]);
  });
});
