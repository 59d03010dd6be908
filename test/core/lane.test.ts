import { describe, expect, test } from "vitest";
import { defineTool } from "../../src/index.ts";
import { append, edit, harness, untilHangUp, write } from "../support/harness.ts";

const read = (path: string) => `<act:read_file path="${path}"/>\n`;
const call = (name: string, args: object) => ({ call: name, args });
const finish = call("finish", { message: "All done." });
const shell = { mode: "auto", sandbox: "none" } as const;
const custom = (definition) =>
  defineTool({ description: "A test tool.", inputSchema: { type: "object" }, ...definition });

describe("order", () => {
  test("inline and native calls share one queue, and a read sees every earlier write", async () => {
    const h = await harness([
      [append("a", "1\n"), call("append_file", { path: "a", content: "2\n" }), call("read_file", { path: "a" })],
      "Done.",
    ]);
    await h.run();
    expect(h.told(1)).toMatch(/1\|1\n2\|2/);
  });

  test("adjacent parallel reads overlap, and a write waits for them", async () => {
    const log: string[] = [];
    let bothStarted: () => void;
    const together = new Promise<void>((resolve) => {
      bothStarted = resolve;
    });
    const look = custom({
      name: "look",
      risk: "read",
      parallelSafe: true,
      async execute() {
        if (log.push("start") === 2) bothStarted();
        await together;
        log.push(h.has("a") ? "late" : "end");
      },
    });
    const h = await harness(
      [[call("look", { n: 1 }), call("look", { n: 2 }), call("write_file", { path: "a", content: "" })], "Done."],
      { tools: [look] },
    );
    expect((await h.run()).outcomes).toEqual(["ok", "ok", "ok"]);
    expect(log).toEqual(["start", "start", "end", "end"]);
  });

  test("classic runs nothing until the response ends, scans no tags, and spends a round on every result", async () => {
    let early: boolean;
    const pieces = [
      write("tag.txt", "x\n"),
      call("write_file", { path: "a", content: "" }),
      call("make_dir", { path: "d" }),
    ];
    const look = () => {
      early = h.has("a");
      return true;
    };
    const h = await harness([[...pieces, { until: () => h.saw("call.opened", "c2") }, { until: look }], "Done."], {
      flow: "classic",
    });
    const { rounds, session } = await h.run();
    expect(rounds).toBe(2);
    expect([early, h.list()]).toEqual([false, ["a", "d"]]);
    const types = (await h.store.read({ tenant: "default", session })).map(({ type }) => type);
    expect(types.indexOf("call.decided")).toBeGreaterThan(types.indexOf("round.ended"));
  });
});

describe("success is silent", () => {
  test("prose after the last call ends the run, and the receipts go with the next request", async () => {
    const h = await harness([`Writing.\n${write("a", "secret body\n")}Done.`, "Hello."]);
    const { session, ...first } = await h.run();
    expect(first).toMatchObject({ status: "done", rounds: 1, text: "Writing.\nDone.", shown: "Writing.\nDone." });
    await h.run("Next.", { session });
    expect(h.told(1)).toMatch(/c1 write_file a: ok\s*Next\.$/);
  });

  test("a response that stops on a call gets its receipt", async () => {
    const h = await harness([write("a", "x\n"), "Done."]);
    expect((await h.run()).rounds).toBe(2);
    expect(h.told(1)).toContain("c1 write_file a: ok");
  });

  test.each(["chat", "anthropic"] as const)(
    "finish ends the run, and the results that it owes follow later (%s)",
    async (format) => {
      const h = await harness([[call("write_file", { path: "a", content: "" }), finish], "Hello."], {
        format,
        flow: "native",
      });
      const { session, ...first } = await h.run();
      expect(first).toMatchObject({ rounds: 1, text: "All done.", shown: "All done." });
      expect((await h.run("Next.", { session })).status).toBe("done");
    },
  );

  test("finish behind a read does not end the run", async () => {
    const h = await harness([[call("list_dir", {}), finish], "Now done."], { flow: "native" });
    expect(await h.run()).toMatchObject({ rounds: 2, shown: "Now done." });
  });

  test("a late failure reopens the run, and the claim behind it is never shown", async () => {
    const send = custom({
      name: "send",
      risk: "write",
      feedback: "predictable",
      async execute() {
        await h.provider.requests[0].done;
        throw new Error("The mailbox is full.");
      },
    });
    const h = await harness(["Sending.\n<act:send/>\nSent!", "It failed."], { tools: [send], onApproval: () => true });
    expect(await h.run()).toMatchObject({ rounds: 2, shown: "Sending.\nIt failed.", text: "It failed." });
  });

  test("an answer that the output limit splits is still one answer", async () => {
    const h = await harness([{ pieces: ["The first ha"], stop: "length" }, "lf and the second."]);
    expect((await h.run()).text).toBe("The first half and the second.");
  });
});

describe("failure", () => {
  test.each([
    ["the search tool", call("grep", { pattern: "absent" })],
    ["a search command", call("run_command", { command: "grep -r absent ." })],
  ])("no match from %s, and a failed read, are only results", async (_name, search) => {
    const pieces = [search, call("read_file", { path: "none" }), call("write_file", { path: "b", content: "x" })];
    const h = await harness([pieces, "Done."], { policy: shell, files: { a: "text" } });
    expect((await h.run()).outcomes).toEqual(["ok", "failed", "ok"]);
    expect([h.provider.requests[0].hungUp, h.read("b")]).toEqual([false, "x"]);
  });

  test.each(["touch x; ls absent", "test -f absent || exit 3"])(
    "effects behind a failed `%s` are skipped, but reads run",
    async (command) => {
      const pieces = [
        call("run_command", { command }),
        call("delete_file", { path: "a" }),
        call("read_file", { path: "a" }),
      ];
      const h = await harness([pieces, "Done."], { policy: shell, files: { a: "text" } });
      expect((await h.run()).outcomes).toEqual(["ok", "skipped", "ok"]);
    },
  );

  test.each([
    ["finds no match", "absent", "failed"],
    ["is refused by the user", "text", "denied"],
  ])("when an edit %s, the stream stops and the model learns what stands", async (_name, oldText, outcome) => {
    const pieces = [
      `${write("a", "A\n")}${edit("b", oldText, "new")}<act:write_file path="c">\nhalf`,
      untilHangUp,
      call("run_command", { command: "touch ran" }),
    ];
    const h = await harness([pieces, "Stopping."], {
      files: { b: "text" },
      policy: { mode: "ask" },
      provider: { chunkSize: 1000 },
      onApproval: ({ tool }) => tool !== "edit_file" || { decision: "deny", note: "Leave b alone." },
    });
    expect((await h.run()).outcomes).toEqual(["ok", outcome, "incomplete"]);
    await h.provider.requests[0].done;
    expect([h.provider.requests[0].hungUp, h.list(), h.read("b")]).toEqual([true, ["a", "b"], "text"]);
    expect(h.told(1)).toMatch(
      new RegExp(`c2 edit_file b: ${outcome}[\\s\\S]*c1 write_file a: ok[\\s\\S]*c3 write_file c: incomplete`),
    );
    expect(h.told(1).includes("Leave b alone.")).toBe(outcome === "denied");
  });

  test.each([
    ["leaves the workspace", "../out", {}, "outside the workspace"],
    ["is a folder", "d", {}, "folder"],
    ["was never read", "d/f", {}, "overwrite"],
    ["is not allowed", "new", { mode: "read-only" }, "read-only"],
    ["needs an approval that nobody can give", "new", { mode: "ask" }, "nobody can be asked"],
  ])("a write whose path %s is cut before its body", async (_name, path, policy, cause) => {
    const h = await harness([[`<act:write_file path="${path}">\n`, untilHangUp], "Stopping."], {
      files: { "d/f": "x" },
      policy: { mode: "edit", ...policy },
    });
    await h.run();
    expect(h.told(1)).toContain(cause);
  });

  test("a native write is not cut for a conflict that a later argument could lift", async () => {
    const pieces = [
      { call: "write_file", args: '{"path":"a","content":"new', unfinished: true },
      { until: () => h.saw("call.opened") },
      { moreArgs: '","overwrite":true}' },
    ];
    const h = await harness([[...pieces, finish]], { files: { a: "old" } });
    await h.run();
    expect(h.read("a")).toBe("new");
  });

  test("a custom tool is not cut early if its target depends on its body", async () => {
    const save = custom({
      name: "save",
      risk: "write",
      feedback: "predictable",
      body: ["title"],
      execute: () => "",
      inputSchema: { type: "object", properties: { title: { type: "string" } } },
      effects: ({ title }) => [{ kind: "write", path: title }],
    });
    const h = await harness([["<act:save>", { until: () => h.saw("call.opened") }, "a.md</act:save>\nDone."]], {
      tools: [save],
    });
    expect((await h.run()).outcomes).toEqual(["ok"]);
  });

  test("a retry after a dropped connection carries the finished call, and deliberate repeats both apply", async () => {
    const one = append("log", "one\n");
    const h = await harness([
      [one, { until: () => h.has("log") }, { hangUp: "reset" }],
      `${append("twice", "x\n").repeat(2)}Done.`,
    ]);
    expect((await h.run()).status).toBe("done");
    expect(h.provider.requests[1].body.messages.at(-2).content).toBe(one);
    expect(h.told(1)).toContain("c1 append_file log: ok");
    expect([h.read("log"), h.read("twice")]).toEqual(["one\n", "x\nx\n"]);
  });
});

describe("redo", () => {
  const failing = `${write("../a", "first body\n")}${write("b", "second body\n")}`;

  test("submits failed and skipped calls again without their bodies, and costs no round itself", async () => {
    const h = await harness(
      [failing, '<act:redo call="c1" path="a" overwrite="true"/>\n<act:redo call="c2"/>\nDone.'],
      {
        files: { a: "old" },
        provider: { chunkSize: 1000 },
      },
    );
    expect(await h.run()).toMatchObject({ rounds: 2, outcomes: ["denied", "skipped", "ok", "ok"] });
    expect([h.read("a"), h.read("b")]).toEqual(["first body\n", "second body\n"]);
    expect(h.told(1)).not.toContain("body\n");
  });

  test.each([
    ["a call that applied", append("a", "x\n"), "has taken effect"],
    ["a call that a redo has applied", `${append("../a", "x\n")}<act:redo call="c1" path="a"/>\n`, undefined],
    ["half a call", { pieces: ['<act:append_file path="a">\nx'], stop: "length" }, "did not arrive whole"],
    ["a call that does not exist", { pieces: ["Hm"], stop: "length" }, "no earlier call c1"],
  ])("refuses %s", async (_name, first, cause) => {
    const again = '<act:redo call="c1" path="a"/>\n';
    const h = await harness([first, again + again, "Done."], { provider: { chunkSize: 1000 } });
    await h.run();
    expect(h.told(2)).toContain(cause ?? "has taken effect");
    expect(h.has("a") ? h.read("a") : "x\n").toBe("x\n");
  });

  test("applies a call once, whichever of its resubmissions is named", async () => {
    const redo = (id: string, path: string) => `<act:redo call="${id}" path="${path}"/>\n`;
    const h = await harness([append("../a", "x\n"), redo("c1", "../b"), redo("c2", "a") + redo("c1", "a"), "Done."], {
      provider: { chunkSize: 1000 },
    });
    expect((await h.run()).outcomes).toEqual(["denied", "denied", "ok", "invalid"]);
    expect(h.read("a")).toBe("x\n");
  });

  test("goes through the whole gate", async () => {
    const h = await harness([failing, '<act:redo call="c1" path=".git/config"/>\n', "Stopping."], {
      provider: { chunkSize: 1000 },
    });
    expect((await h.run()).outcomes.at(-1)).toBe("denied");
    expect(h.list()).toEqual([]);
  });
});

describe("blocking", () => {
  const files = { a: "alpha", b: "beta" };

  test.each([
    ["prose", "The file says gamma."],
    ["a write", write("gamma", "x\n")],
  ])("after an inline read, further reads run but %s is cut and dropped", async (_name, blind) => {
    const h = await harness([[read("a"), read("b"), blind, untilHangUp], "Done."], { files, flow: "text" });
    expect((await h.run()).shown).toBe("Done.");
    expect(h.provider.requests[1].body.messages.at(-2).content).toBe(read("a") + read("b").trimEnd());
    expect(h.told(1)).toMatch(/alpha[\s\S]*beta/);
    expect(h.list()).toEqual(["a", "b"]);
  });

  test("a native batch runs in order behind a read", async () => {
    const h = await harness([[call("read_file", { path: "a" }), call("make_dir", { path: "d" })], "Done."], { files });
    expect((await h.run()).outcomes).toEqual(["ok", "ok"]);
  });

  test("act:await makes a predictable call block", async () => {
    const h = await harness([[write("c", "x\n", ' act:await="true"'), "Blind.", untilHangUp], "Done."]);
    expect(await h.run()).toMatchObject({ rounds: 2, shown: "Done.", outcomes: ["ok"] });
  });

  test.each([
    ["its result is informative", { risk: "write", execute: () => ({ output: "Only 2 left.", informative: true }) }],
    ["its risk is network", { risk: "network", execute: () => "Only 2 left." }],
    [
      "it turns out to use the network",
      { risk: "write", effects: () => [{ kind: "network", host: "example.test" }], execute: () => "Only 2 left." },
    ],
  ])("a predictable call blocks if %s", async (_name, definition) => {
    const tools = [custom({ name: "order", feedback: "predictable", ...definition })];
    const h = await harness([`<act:order/>\n${write("c", "x\n")}Blind.`, "Done."], { tools, onApproval: () => true });
    expect(await h.run()).toMatchObject({ rounds: 2, shown: "Done." });
    expect(h.told(1)).toContain("Only 2 left.");
    expect(h.list()).toEqual([]);
  });

  test("a rule can waive the wait for a network call, and the model is then not taught to stop after it", async () => {
    const tools = ["ping", "post"].map((name) =>
      custom({ name, risk: "network", feedback: "predictable", execute: () => "" }),
    );
    const rules = [{ id: "pings", tool: "ping", decision: "allow", streams: true }];
    const h = await harness(["<act:ping/>\nDone."], { tools, policy: { rules } });
    expect(await h.run()).toMatchObject({ rounds: 1, outcomes: ["ok"] });
    expect(h.provider.requests[0].raw).toMatch(/ping\(\) .*post\(\)\* /);
  });

  test("a tool that keeps failing blocks, until it succeeds", async () => {
    const bad = (n: number) => edit("a", `absent ${n}`, "x");
    const h = await harness(
      [bad(1), bad(2), bad(3), `${edit("a", "alpha", "one")}Blind.`, `${edit("a", "one", "two")}Done.`],
      { files },
    );
    expect(await h.run()).toMatchObject({ rounds: 5, shown: "Done." });
    expect(h.read("a")).toBe("two");
  });
});

describe("approval", () => {
  test("holds the lane while the response is still received, and a yes costs no round", async () => {
    const many = Array.from({ length: 200 }, (_, index) => write(`f${index}`, "x\n")).join("");
    let whileHeld: string[];
    let asked = 0;
    const h = await harness([`${many}Done.`], {
      policy: { mode: "ask" },
      async onApproval() {
        if (asked++ > 0) return true;
        await responseEnded;
        whileHeld = h.list();
        return true;
      },
    });
    const run = h.runtime.run("Go.");
    const responseEnded = (async () => {
      for await (const event of run) if (event.type === "round.ended") return;
    })();
    expect(await run.result).toMatchObject({ status: "done", rounds: 1 });
    expect([whileHeld, h.list().length]).toEqual([[], 200]);
  });
});

describe("bounds", () => {
  test("a deep lane slows the reading of the stream", async () => {
    let [opened, ran, furthestAhead] = [0, 0, 0];
    const slow = custom({
      name: "slow",
      risk: "read",
      feedback: "predictable",
      async execute() {
        await new Promise(setImmediate);
        furthestAhead = Math.max(furthestAhead, opened - ++ran);
      },
    });
    const reply = Array.from({ length: 1000 }, () => "<act:slow/>\n");
    const model = {
      id: "scripted/unbuffered",
      async *stream() {
        for (const text of [...reply, "Done."]) {
          opened++;
          yield { type: "text", text };
        }
        yield { type: "stop", reason: "end", raw: "stop" };
      },
    };
    const h = await harness([], { tools: [slow], model });
    expect((await h.run()).calls).toHaveLength(1000);
    expect(furthestAhead).toBeLessThan(100);
  });

  test.each([
    ["maxRounds", "over-budget", 3, { maxRounds: 3 }, (n: number) => append("a", `${n}\n`)],
    ["maxFailedRounds", "stuck", 5, {}, (n: number) => edit(`none${n}`, "a", "b")],
    ["maxRepeats", "stuck", 7, {}, (n: number) => read(n % 2 ? "a" : "b")],
    ["interrupted", "failed", 3, {}, () => ["Hel", { waitMs: 20 }, { hangUp: "reset" }]],
    ["maxCallsPerRound", "failed", 1, { maxCallsPerRound: 2 }, () => [read("a").repeat(5), untilHangUp]],
    ["maxResponseChars", "failed", 1, { maxResponseChars: 100 }, () => ["x".repeat(500), untilHangUp]],
  ])("%s ends the run as %s", async (code, status, rounds, limits, reply) => {
    const h = await harness((_request, index) => reply(index), { limits, flow: "text", files: { a: "1", b: "2" } });
    expect(await h.run()).toMatchObject({ status, rounds, error: { code } });
  });

  test("a model that repeats itself is warned first, and one that checks after each edit is not", async () => {
    const looping = await harness(() => read("a"), { flow: "text", files: { a: "1" } });
    await looping.run();
    expect([1, 3].map((index) => looping.told(index).includes("You are repeating"))).toEqual([false, true]);

    const working = await harness((_request, n) => (n === 12 ? "Done." : n % 2 ? read("a") : append("b", `${n}\n`)), {
      flow: "text",
      files: { a: "1" },
    });
    expect((await working.run()).status).toBe("done");
  });
});
