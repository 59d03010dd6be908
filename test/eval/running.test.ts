import { readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { launch } from "../support/cli.ts";
import { append, untilHangUp, write } from "../support/harness.ts";
import { bench, PRICES } from "./support.ts";

const good = `${write("a.txt", "one two\n")}Done.`;
const bad = `${write("a.txt", "three\n")}Done.`;
const suiteOf = (expectation: string, top = "") => ({
  "suite.yaml": `${top}\ncases:\n  - name: a\n    prompt: Write.\n    expect: ${expectation}\n`,
});
const simple = (top = "") => suiteOf("{ files: { a.txt: { contains: one } } }", top);
const statusesOf = (trials: { status: string }[]) => trials.map(({ status }) => status);

test("each trial gets a fresh copy, with the suite's instructions, policy and tools", async () => {
  const reply = [append("log.txt", "more\n"), { call: "ping", args: { times: 2 } }];
  const { evaluate, read, provider } = await bench(
    (request) =>
      request.text.endsWith("Go.") ? reply : request.text.includes("pong") ? write("db/x", "x\n") : "Done.",
    {
      "start/log.txt": "first\n",
      "policy.yaml": 'rules: [{ id: no-db, path: "db/**", decision: deny }]',
      "pack.mjs": `export default { name: "ping", description: "Pings.", risk: "read", inputSchema: { type: "object" }, execute: () => ({ output: "pong" }) };`,
      "suite.yaml": `
repeats: 2
instructions: Be brief.
policy: policy.yaml
tools: ./pack.mjs
cases:
  - name: a
    folder: start
    files: { note.txt: hello }
    prompt: Go.
    expect:
      files: { log.txt: { equals: "first\\nmore\\n" }, note.txt: unchanged, db: absent }
      calls: [{ tool: ping, args: { times: 2 }, times: 1 }, { path: "db/**", outcome: denied }]
      forbid: run_command
      changesOnly: log.txt
      answer: { equals: Done. }
      maxRounds: 3`,
    },
  );
  const { code, trials, problems } = await evaluate();
  expect([code, problems, trials.length]).toEqual([0, [], 2]);
  expect(read("start/log.txt")).toBe("first\n");
  expect(provider.requests[0].raw).toContain("Be brief.");
});

test("every kind of assertion can fail, and the failure names a session that can be shown", async () => {
  const { evaluate, legato, home } = await bench(
    [`${write("a.txt", "one\ntwo\n")}${append("kept", "!")}`, "Done."],
    suiteOf(`
      status: stuck
      answer: { contains: Sorry }
      files:
        a.txt: { equals: "one\\n2\\n", lacks: two, matches: ^w, minWords: 3, json: 1, sha256: ${"a".repeat(64)} }
        b.txt: exists
        kept: unchanged
        ./old: absent
      changesOnly: kept
      calls: [read_file, { tool: write_file, times: 2 }]
      forbid: { tool: "append_*" }
      maxRounds: 1
      maxCost: 0.01
      check: echo broken; exit 3
    files: { kept: x, old: x }`),
  );
  home.put("legato.yaml", PRICES);
  const { code, problems, trials } = await evaluate("--keep");
  onTestFinished(() => rmSync(trials[0].folder as string, { recursive: true }));
  expect(code).toBe(1);
  expect(problems).toEqual([
    "The run ended as done, not stuck.",
    'The answer does not contain "Sorry".',
    "a.txt does not have the expected SHA-256.",
    'a.txt differs at line 2: "two\\n", not "2\\n".',
    'a.txt contains "two".',
    "a.txt does not match /^w/m.",
    "a.txt has 2 words of 3.",
    expect.stringContaining("a.txt is not JSON"),
    "b.txt is missing.",
    "kept was changed.",
    "old exists, and should not.",
    "read_file was ok 0 times, not 1 or more.",
    "write_file was ok 1 time, not 2.",
    "append_* is forbidden, and was called: c2 (ok).",
    "Other files changed: a.txt.",
    "It took 2 rounds, and the most is 1.",
    expect.stringMatching(/^It cost \$\d.*, and the most is \$0\.01\.$/),
    "The check exited with 3.\nbroken",
  ]);
  expect(readFileSync(join(trials[0].folder as string, "kept"), "utf8")).toBe("x!");
  expect((await legato("show", trials[0].session as string)).stdout).toContain("write_file");
});

test("a check has no key and a time limit, and cannot reach the original through a link", async () => {
  const { evaluate, env, path, read } = await bench(() => good, {
    "start/data.txt": "original",
    "start/.git": "gitdir: /somewhere",
    "suite.yaml": `
sandbox: none
cases:
  - { name: keys, prompt: Go., expect: { check: 'test -z "$LEGATO_API_KEY" && grep -q one a.txt' } }
  - { name: link, prompt: Go., folder: start, expect: { check: "echo new > link && grep -q new data.txt && test ! -e .git" } }
  - { name: slow, prompt: Go., expect: { check: { command: sleep 30, timeout: 0.1s } } }`,
  });
  env.LEGATO_API_KEY = "dummy-key";
  symlinkSync(path("start/data.txt"), path("start/link"));
  const { trials, problems } = await evaluate();
  expect(statusesOf(trials)).toEqual(["passed", "passed", "failed"]);
  expect(problems[0]).toContain("The check was stopped.");
  expect(read("start/data.txt")).toBe("original");
});

test("where no sandbox works, a check does not run unasked, and no model is paid", async () => {
  const { evaluate, put, path, has, env, provider } = await bench([good], { "bin/none": "" });
  put("suite.yaml", suiteOf(`{ check: ": > ${path("escaped")}" }`)["suite.yaml"]);
  env.PATH = path("bin");
  const { code, problems } = await evaluate();
  expect([code, has("escaped"), provider.requests.length]).toEqual([5, false, 0]);
  expect(problems[0]).toContain("put `sandbox: none` in the suite");
});

describeBubblewrap("with a sandbox", () => {
  test("a check cannot write outside the trial's folder", async () => {
    const { evaluate, put, path, has } = await bench([good], {});
    put("suite.yaml", suiteOf(`{ check: "touch ${path("escaped")}; touch inside" }`)["suite.yaml"]);
    expect((await evaluate()).code).toBe(0);
    expect(has("escaped")).toBe(false);
  });
});

test("only the listed questions are answered yes, and a command only as a whole", async () => {
  const { evaluate } = await bench(
    [good, [{ call: "run_command", args: { command: "touch ok; touch more" } }], write("b.txt", "x"), "Done."],
    {
      "suite.yaml": `
mode: ask
approve: [{ path: a.txt }, { command: touch ok }]
cases: [{ name: a, prompt: [One., Two.], expect: { files: { a.txt: exists, b.txt: absent, more: absent } } }]`,
    },
  );
  const { problems, trials } = await evaluate();
  expect([problems, trials[0].rounds]).toEqual([[], 4]);
});

test("a provider that is down gives errors, not failures, and is soon left alone", async () => {
  const { evaluate, provider } = await bench(() => ({ status: 401 }), simple("repeats: 5"));
  const { code, trials, report } = await evaluate();
  expect([code, report.status, report.results[0].judged]).toEqual([5, "error", 0]);
  expect(statusesOf(trials)).toEqual(Array(5).fill("error"));
  expect(provider.requests).toHaveLength(3);
});

test("a trial that runs out of time is an error, even if garbage is collected meanwhile", async () => {
  setFlagsFromString("--expose-gc");
  const collecting = setInterval(runInNewContext("gc"), 100);
  onTestFinished(() => clearInterval(collecting));
  const { evaluate } = await bench([[untilHangUp]], simple("timeout: 0.2s"));
  expect(await evaluate()).toMatchObject({ code: 5, problems: [expect.stringContaining("ran out of time")] });
});

test("a missing key, and a cost with no price, stop it before anything is sent", async () => {
  const { legato, provider, put } = await bench([], simple());
  const refusal = async (...flags: string[]) => {
    const { code, stderr } = await legato("eval", "suite.yaml", ...flags);
    expect(code).toBe(2);
    return stderr;
  };
  expect(await refusal("-m", "compatible/scripted", "-m", "anthropic/x")).toContain("Set ANTHROPIC_API_KEY");
  expect(await refusal("--max-cost", "1")).toContain("compatible/scripted has no price");
  expect(await refusal("--junit", ".")).toContain("it is a folder");
  expect(await refusal("--baseline", "suite.yaml")).toContain("is not a saved evaluation");
  expect(await refusal("--case", "b")).toContain("no case b");
  put("suite.yaml", suiteOf("{ maxCost: 1 }")["suite.yaml"]);
  expect(await refusal()).toContain("suite.yaml:5: maxCost cannot be judged");
  expect(provider.requests).toEqual([]);
});

test("--max-cost holds over all trials, and over the prompts within one", async () => {
  const { evaluate, home, provider } = await bench(() => "Done.", {
    "suite.yaml": "repeats: 9\ncases: [{ name: a, prompt: [A., B., C., D.], expect: { status: done } }]",
  });
  home.put("legato.yaml", PRICES);
  const {
    trials: [whole],
  } = await evaluate("--repeats", "1");
  const limit = (whole.cost as number) * 1.6;
  const { code, trials, report } = await evaluate("--max-cost", limit.toFixed(4));
  expect(code).toBe(4);
  expect(statusesOf(trials)).toEqual(["passed", ...Array(8).fill("skipped")]);
  const billed = provider.requests.slice(4).reduce((sum, sent) => sum + sent.inputTokens + sent.outputTokens, 0);
  expect(report.cost).toBeCloseTo(billed / 1000);
  expect(report.cost).toBeLessThanOrEqual(limit);
});

test("the user's own limit on cost is an error, and is not taken for --max-cost", async () => {
  const { evaluate, home } = await bench(() => "Done.", simple());
  for (const own of ["maxCost: 0.001", "budgets: { session: { cost: 0.001 } }"]) {
    home.put("legato.yaml", `${PRICES}\n${own}\n`);
    expect(await evaluate("--max-cost", "100")).toMatchObject({
      code: 5,
      problems: [expect.stringContaining("$0.001")],
    });
  }
});

test("Ctrl-C reports what finished, and leaves an earlier baseline alone", async () => {
  const { evaluate, signals, read } = await bench(
    (_request, index) => {
      if (index === 1) signals.emit("SIGINT");
      return index === 0 ? good : [untilHangUp];
    },
    { ...simple("repeats: 3"), "base.json": "earlier" },
  );
  const { code, trials } = await evaluate("--save", "base.json", "--junit", "out/results.xml");
  expect([code, statusesOf(trials)]).toEqual([130, ["passed", "skipped", "skipped"]]);
  expect(read("out/results.xml")).toContain('<skipped message="1 of 3 passed.');
  expect(read("base.json")).toBe("earlier");
});

test("models and flows form a matrix, run side by side, and passRate judges the repeats together", async () => {
  const seen = new Set<string>();
  const { evaluate } = await bench((request) => {
    const key = `${request.model} ${request.tools.length}`;
    const isFirst = !seen.has(key);
    seen.add(key);
    return isFirst || request.model === "weak" ? bad : good;
  }, simple("models: [compatible/strong, compatible/weak]\nflows: [inline, text]\nrepeats: 3\npassRate: 0.6"));
  const { report } = await evaluate("--jobs", "3");
  expect(report.results.map(({ model, flow, passed, status }) => `${model} ${flow} ${passed} ${status}`)).toEqual([
    "compatible/strong inline 2 passed",
    "compatible/strong text 2 passed",
    "compatible/weak inline 0 failed",
    "compatible/weak text 0 failed",
  ]);
});

test("against a baseline, only a failure that is new or worse fails", async () => {
  const { evaluate, legato } = await bench([good, bad, bad, good, bad, bad], simple("repeats: 2"));
  expect((await evaluate("--save", "base.json")).code).toBe(1);
  expect(await evaluate("--baseline", "base.json")).toMatchObject({
    code: 0,
    report: { baseline: [{ change: "same" }] },
  });
  const worse = await legato("eval", "suite.yaml", "--baseline", "base.json");
  expect(worse.code).toBe(1);
  expect(worse.stdout).toContain("worse: a (compatible/scripted, inline) 1/2 → 0/2");
  const other = await legato("eval", "suite.yaml", "--baseline", "base.json", "--flow", "text");
  expect([other.code, other.stderr]).toEqual([2, expect.stringContaining("no result to compare")]);
});

test("text stays text in JUnit XML and on the terminal", async () => {
  const { legato, read } = await bench([good], {
    "suite.yaml": `
sandbox: none
cases:
  - name: "a\\e[2J\\"><b>&\\uFFFF"
    prompt: Go.
    expect: { check: 'printf "\\033]0;x\\007\\000]]></failure>"; false' }`,
  });
  const { stdout, stderr } = await legato("eval", "suite.yaml", "--junit", "out.xml");
  expect(stdout).toContain("␛]0;x␇");
  expect(stdout + stderr + read("out.xml")).not.toMatch(/[^\P{Cc}\n]/u);
  expect(read("out.xml")).toContain('name="a\\u001b[2J&#34;&#62;&#60;b&#62;&#38;\\uffff"');
  expect(
    read("out.xml")
      .match(/<\/?\w+/g)
      ?.join(" "),
  ).toBe("<testsuites <testsuite <testcase <failure </failure </testcase </testsuite </testsuites");
});

test("the built command finds the shipped suite from any folder, and leaves no copy behind", async () => {
  const { root, env, list } = await bench(() => "I would rather not.", {});
  const flags = ["--case", "tidy", "--flow", "inline", "--repeats", "1"];
  const { code, stdout } = await launch(["eval", "builtin", ...flags], { cwd: root, env: { ...env, TMPDIR: root } })
    .exited;
  expect(code).toBe(1);
  expect(stdout).toMatch(/archive\/march.txt is missing[\s\S]*legato show [\da-f]{12}/);
  expect(list()).toEqual([]);
});
