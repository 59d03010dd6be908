import { symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { defineTool, LegatoError, sqliteStore } from "../../src/index.ts";
import { append, edit, harness, temporaryFolder, untilHangUp, write } from "../support/harness.ts";

const call = (name: string, args: object = {}) => ({ call: name, args });
const custom = (definition) =>
  defineTool({ description: "A test tool.", inputSchema: { type: "object" }, execute: () => "", ...definition });

describe("modes, with no sandbox", () => {
  const tools = [
    custom({ name: "undeclared", risk: "write" }),
    custom({ name: "online", risk: "network" }),
    custom({ name: "unrated" }),
    custom({ name: "understated", risk: "read", effects: () => [{ kind: "write", path: "a" }] }),
  ];
  const policies = [{ mode: "read-only" }, {}, { mode: "edit" }, { mode: "auto" }];

  test.each([
    [call("list_dir"), "yes yes yes yes"],
    [call("touch_file", { path: "a" }), "no ask yes yes"],
    [call("understated"), "no ask yes yes"],
    [call("run_command", { command: "ls" }), "ask ask ask yes"],
    [call("run_command", { command: "touch x" }), "no ask ask yes"],
    [call("run_command", { command: "git reset --hard" }), "no ask ask ask"],
    [call("delete_file", { path: "full" }), "no ask ask ask"],
    [call("undeclared"), "no ask ask ask"],
    [call("online"), "no ask ask ask"],
    [call("unrated"), "no ask ask ask"],
  ])("%j", async (piece, expected) => {
    const answers = [];
    for (const policy of policies) {
      let asked = false;
      const onApproval = () => {
        asked = true;
        return true;
      };
      const h = await harness([[piece], "Done."], {
        tools,
        policy: { sandbox: "none", ...policy },
        onApproval,
        files: { "full/a": "x" },
      });
      const [outcome] = (await h.run()).outcomes;
      answers.push(asked ? "ask" : { ok: "yes", denied: "no" }[outcome]);
    }
    expect(answers.join(" ")).toBe(expected);
  });
});

describe("asking", () => {
  const ask = { mode: "ask" } as const;

  test("shows the diff, after validation, and records who decided on what", async () => {
    const requests = [];
    const onApproval = (request) => requests.push(request) && { decision: "allow", by: "reviewer" };
    const h = await harness([[call("edit_file", { path: "a" })], `${edit("a", "old", "new")}Done.`], {
      files: { a: "old\n" },
      policy: ask,
      onApproval,
    });
    const { session } = await h.run();
    expect(requests).toMatchObject([
      { call: "c2", tool: "edit_file", risk: "write", preview: expect.stringContaining("-old\n+new") },
    ]);
    const records = await h.store.read({ tenant: "default", session });
    expect(records.filter(({ facts }) => facts.call === "c2").map(({ type, actor }) => `${type} ${actor}`)).toEqual([
      ...[
        "call.received model",
        "approval.requested legato",
        "approval.answered reviewer",
        "call.decided reviewer",
        "call.started legato",
        "call.settled legato",
      ],
    ]);
  });

  test("with nobody to ask, the call is refused, the model is told, and the status says so", async () => {
    const h = await harness([write("a", "x\n"), "I could not."], { policy: ask });
    expect(await h.run()).toMatchObject({ status: "needs-approval", outcomes: ["denied"], text: "I could not." });
    expect(h.list()).toEqual([]);
  });

  test.each([() => "yes", () => undefined, () => ({}), () => Promise.reject(new Error("down"))])(
    "anything but a plain yes is a no (%#)",
    async (onApproval) => {
      const h = await harness([write("a", "x\n"), "Stopping."], { policy: ask, onApproval });
      expect((await h.run()).outcomes).toEqual(["denied"]);
    },
  );

  test("an approver cannot change the arguments behind the gate's back", async () => {
    const onApproval = ({ args }) => Boolean(Object.assign(args, { content: "changed" }));
    const h = await harness([`${write("a", "x\n")}Done.`], { policy: ask, onApproval });
    await h.run();
    expect(h.read("a")).toBe("x\n");
  });

  test("a path that leads outside by the time of the answer is refused", async () => {
    const outside = temporaryFolder();
    const onApproval = () => !symlinkSync(outside.root, h.path("d"));
    const h = await harness([write("d/a", "x\n"), "Stopping."], { policy: ask, onApproval });
    expect((await h.run()).outcomes).toEqual(["denied"]);
    expect(outside.list()).toEqual([]);
  });

  test("a cancel withdraws the question", async () => {
    const cancel = new AbortController();
    const onApproval = () => new Promise(() => cancel.abort());
    const h = await harness([`${write("a", "x\n")}Done.`], { policy: ask, onApproval });
    expect(await h.run("Go.", { abortSignal: cancel.signal })).toMatchObject({
      status: "cancelled",
      outcomes: ["skipped"],
    });
  });
});

describe("the journal", () => {
  test("holds the decision and the intent, durably, before the effect", async () => {
    const path = temporaryFolder().path("legato.db");
    const [store, onlooker] = [sqliteStore(path), sqliteStore(path)];
    let stored: string[];
    const probe = custom({
      name: "probe",
      risk: "write",
      effects: () => [{ kind: "write", path: "a" }],
      async execute(_input, { session }) {
        stored = (await onlooker.read({ tenant: "default", session })).map((record) => record.type);
      },
    });
    await (await harness([[call("probe")], "Done."], { tools: [probe], store })).run();
    await Promise.all([store.close(), onlooker.close()]);
    expect(stored.slice(-2)).toEqual(["call.decided", "call.started"]);
  });

  test("holds policy's decision on a call that was cut before its body", async () => {
    const h = await harness([['<act:write_file path="a">\n', untilHangUp], "Stopping."], {
      policy: { mode: "read-only" },
    });
    const records = await h.store.read({ tenant: "default", session: (await h.run()).session });
    expect(records.find(({ type }) => type === "call.decided").facts).toMatchObject({
      decision: "deny",
      rule: "mode:read-only",
      paths: ["a"],
    });
  });

  test("if it cannot be written, the effect does not happen", async () => {
    const real = sqliteStore(":memory:");
    const append = async (lease, seq, records) => {
      if (records.some(({ type, facts }) => type === "call.started" && facts.call === "c2"))
        throw new LegatoError("store-unavailable", "The disk is full.");
      return real.append(lease, seq, records);
    };
    const h = await harness([`${write("a", "x\n")}${write("a", "y\n")}${write("b", "x\n")}Done.`], {
      store: { ...real, append },
    });
    expect(await h.run()).toMatchObject({ status: "failed", error: { code: "store-unavailable" }, shown: "" });
    expect([h.list(), h.read("a")]).toEqual([["a"], "x\n"]);
    await real.close();
  });

  test("sessions that share a workspace take turns, and lose no append", async () => {
    const h = await harness(({ text }) => `${append("log", `${text.at(-1)}\n`).repeat(20)}Done.`);
    const results = await Promise.all(["a", "b", "c"].map((name) => h.run(name)));
    expect(results.map(({ rounds }) => rounds)).toEqual([1, 1, 1]);
    expect(h.read("log").trim().split("\n").sort().join("")).toBe(
      ["a", "b", "c"].map((name) => name.repeat(20)).join(""),
    );
  });
});

describe("output policies", () => {
  const output = `START${"x".repeat(5000)}MIDDLE${"y".repeat(5000)}END`;

  test.each([
    ["full", ["START"], ["END"]],
    ["head_tail", ["START", "END"], []],
    ["summary_only", ["Ten thousand letters"], ["START", "END"]],
  ])("%s bounds what the model reads, and the rest can be paged", async (modelSummary, kept, left) => {
    const execute = () => ({ output, summary: "Ten thousand letters" });
    const tools = [custom({ name: "report", risk: "read", outputPolicy: { maxChars: 200, modelSummary }, execute })];
    const h = await harness(
      [[call("report")], [call("read_artifact", { id: "c1", offset: 5005, limit: 6 })], "Done."],
      { tools },
    );
    await h.run();
    for (const text of [...kept, 'read_artifact id="c1"']) expect(h.told(1)).toContain(text);
    for (const text of [...left, "MIDDLE"]) expect(h.told(1)).not.toContain(text);
    expect(h.told(2)).toMatch(/^<data \w+>\nMIDDLE\n/);
  });
});

test("a read that outlasts its timeout fails, and is told to stop", async () => {
  let signal: AbortSignal;
  const execute = (_input, context) => {
    signal = context.signal;
    return new Promise(() => {});
  };
  const h = await harness([[call("hang")], "Done."], {
    tools: [custom({ name: "hang", risk: "read", timeoutMs: 20, execute })],
  });
  expect((await h.run()).outcomes).toEqual(["failed"]);
  expect([signal.aborted, h.told(1).includes("within 20 ms")]).toEqual([true, true]);
});
