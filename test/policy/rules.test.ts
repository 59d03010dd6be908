import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { BUILT_IN, sampleCall } from "../../src/policy/sample.ts";
import { workspaceTools } from "../../src/tools/builtin.ts";
import { openWorkspace } from "../../src/workspace/index.ts";
import { temporaryFolder } from "../support/harness.ts";
import { calling, deleting, fetching, policyOf, reading, running, writing } from "./support.ts";

const ALLOW_ALL = { id: "all", decision: "allow" };

test.each([
  ["read-only", "allow deny allow deny deny deny deny deny deny"],
  ["ask", "allow ask allow ask ask ask ask ask ask"],
  ["edit", "allow allow allow ask ask ask ask ask ask"],
  ["auto", "allow allow allow allow ask allow ask ask ask"],
])("%s mode has the defaults of its row", async (mode, expected) => {
  const { decide } = policyOf({ mode, network: { allow: "api.example.com" } });
  const commands = [running("ls"), running("look"), running("git reset --hard")];
  const network = [fetching("api.example.com:443"), fetching("example.org:443")];
  const others = [calling("refund"), calling("save", {}, { risk: "write" })];
  expect(await decide(reading("a"), writing("a"), ...commands, ...network, ...others)).toBe(expected);
});

describe("rules", () => {
  test("deny beats ask beats allow, in any order", async () => {
    const rules = [
      ALLOW_ALL,
      { id: "src", path: "src", decision: "ask" },
      { id: "db", path: "src/db", decision: "deny" },
    ];
    for (const ordered of [rules, rules.toReversed()]) {
      expect(await policyOf({ rules: ordered }).decide(writing("a"), writing("src/a"), writing("src/db/a"))).toBe(
        "allow ask deny",
      );
    }
  });

  test("none loosens read-only", async () => {
    const { decide } = policyOf({ mode: "read-only", rules: [ALLOW_ALL, { id: "a", path: "a", decision: "ask" }] });
    expect(await decide(writing("a"), writing("b"), running("look"), calling("refund"))).toBe("deny deny deny deny");
  });

  test.each([
    ["db/**", ["db", "db/a", "db/.hidden/x", "db/two\nlines"], ["dbx", "src/db/a", "DB/a"]],
    ["db", ["db", "db/a", "src/.cache/db/a"], ["dbx"]],
    ["./db/", ["db", "db/a"], ["src/db"]],
    ["*.sql", ["a.sql", "x/.a.sql"], ["a.sqlite"]],
    ["src/*.{ts,js}", ["src/a.ts", "src/.b.js"], ["src/x/a.ts", "src"]],
    ["app/(shop)/[id]/c++", ["app/(shop)/[id]/c++/a"], ["app/shop/[id]/c++", "app/(shop)/[id]/cc"]],
    ["pages/[...slug].*", ["pages/[...slug].tsx"], ["pages/slug.tsx", "pages/s.tsx"]],
    ["[[...slug]].{ts,js}", ["app/[[...slug]].js"], ["app/[...slug].js"]],
    ["app/[user-id]/**", ["app/[user-id]/page.tsx"], ["app/u/page.tsx"]],
    ["*{a,b}", ["xa", "x{a,b}"], ["xc"]],
    ["v[0-9].*", ["v1.md"], ["vx.md"]],
    ["@modal/+page*", ["@modal/+page.ts"], ["@modal/page.ts"]],
    ["caf\u00e9/**", ["cafe\u0301/menu"], ["cafe/menu"]],
  ])("the path %s covers what it should", async (path, inside, outside) => {
    const { decide } = policyOf({ mode: "edit", rules: [{ id: "no", risk: "write", path, decision: "deny" }] });
    for (const one of inside)
      expect(await decide(writing(one), deleting(one), reading(one)), one).toBe("deny deny allow");
    for (const one of outside) expect(await decide(writing(one)), one).toBe("allow");
  });

  test("case is ignored where the volume ignores it", async () => {
    const { decide } = policyOf({ rules: [{ id: "no", path: "Db/**", decision: "deny" }] }, { caseInsensitive: true });
    expect(await decide(writing("dB/a"))).toBe("deny");
  });

  test("an allow must cover every effect, and a deny needs one", async () => {
    const rules = [
      { id: "docs", path: "docs/en/*.md", decision: "allow" },
      { id: "db", risk: "write", path: "db/**", decision: "deny" },
    ];
    const transfer = (kind, from, to) => ({
      tool: "move_file",
      risk: "write",
      effects: [
        { kind, path: from },
        { kind: "write", path: to },
      ],
    });
    expect(
      await policyOf({ rules }).decide(
        transfer("delete", "docs/en/a.md", "docs/en/b.md"),
        transfer("delete", "a.md", "docs/en/b.md"),
        transfer("delete", "db/a.md", "docs/en/b.md"),
        transfer("read", "db/a.md", "docs/en/b.md"),
        transfer("write", "docs", "docs/en/b.md"),
      ),
    ).toBe("allow ask deny allow allow");
  });

  test("a custom tool that declares a folder meets the rules on what lies inside", async () => {
    const { decide } = policyOf({ mode: "edit", rules: [{ id: "db", path: "src/db/**", decision: "deny" }] });
    expect(await decide(writing("src", { tool: "format" }), writing("docs", { tool: "format" }))).toBe("deny allow");
  });

  test("allowing a path does not allow a critical call there, unless the tool is named", async () => {
    const folder = deleting("build", { risk: "critical" });
    expect(await policyOf({ rules: [{ id: "b", path: "build", decision: "allow" }] }).decide(folder)).toBe("ask");
    const named = policyOf({ rules: [{ id: "b", tool: "delete_file", path: "build", decision: "allow" }] });
    expect(await named.decide(folder, deleting("src", { risk: "critical" }))).toBe("allow ask");
  });

  test("tool, user, role and tenant must all match", async () => {
    const { decide } = policyOf({
      rules: [{ id: "crm", tool: "crm_*", user: ["u1", "u2"], role: "sales", tenant: "t1", decision: "allow" }],
    });
    const by = (change, tool = "crm_add") =>
      calling(tool, {}, { principal: { user: "u2", roles: ["x", "sales"], tenant: "t1", ...change } });
    expect(
      await decide(by({}), by({}, "erp_add"), by({ user: undefined }), by({ roles: [] }), by({ tenant: "t2" })),
    ).toBe("allow ask ask ask ask");
  });

  test("a condition sees the call, and the host's context whatever it is made of", async () => {
    class Ticket {
      owner = "u1";
      opened = new Date(0);
      self = this;
      close = () => {};
    }
    const when = `context.self.owner == principal.user && timestamp(context.opened) < timestamp("2000-01-01T00:00:00Z")
      && tool == "write_file" && risk == "write" && paths == ["a"] && size(hosts) == 0 && args.n > 1`;
    const call = (n) => writing("a", { args: { n, $typeName: "x" }, principal: { user: "u1" }, context: new Ticket() });
    expect(await policyOf({ rules: [{ id: "own", when, decision: "allow" }] }).decide(call(2), call(1))).toBe(
      "allow ask",
    );
  });

  test.each(["args.missing > 1", "args.amount", "args.amount.startsWith('a')"])(
    "an allow rule whose %s gives no boolean denies",
    async (when) => {
      const { judge, decide } = policyOf({ rules: [{ id: "odd", tool: "refund", when, decision: "allow" }] });
      expect(await judge(calling("refund", { amount: 1 }))).toMatchObject({ decision: "deny", rule: "odd" });
      expect(await decide(reading("a"))).toBe("allow");
    },
  );

  test("several asks become one, on the strictest terms and with every reason", async () => {
    const rules = [
      { id: "soon", decision: "ask", expires: "15m", reason: "One." },
      { id: "two", decision: "ask", approvers: 2, expires: "1d", reason: "Two." },
    ];
    expect(await policyOf({ rules }).judge(calling("refund"))).toEqual({
      decision: "ask",
      rule: "two",
      reason: "Two. One.",
      approvers: 2,
      expiresInMs: 900_000,
    });
  });

  test("streams waives the wait for network calls only, and allows nothing", async () => {
    const { judge } = policyOf({
      rules: [
        { id: "hook", host: "hooks.example.com", streams: true },
        { id: "r", tool: "refund", streams: true },
      ],
    });
    expect(await judge(fetching("hooks.example.com:443"))).toMatchObject({ decision: "ask", streams: true });
    expect((await judge(fetching("example.com:443"))).streams).toBeUndefined();
    expect((await judge(calling("refund"))).streams).toBeUndefined();
  });

  test("redactions follow the tool and the caller", () => {
    const { redactions } = policyOf({
      rules: [
        { id: "a", tool: "pay*", redact: "card.*" },
        { id: "b", tenant: "t1", redact: ["note"] },
      ],
    });
    expect([redactions("payout", { tenant: "t1" }), redactions("refund", {})]).toEqual([["card.*", "note"], []]);
  });
});

describe("totals", () => {
  const options = {
    totals: {
      paid: { tool: "pay", amount: "args.amount", window: "1h", per: "user" },
      calls: { tool: ["pay", "refund"], window: "1d" },
    },
    rules: [{ id: "cap", tool: "pay", when: "totals.paid > 0.3", decision: "deny" }, ALLOW_ALL],
  };
  const pay = (amount, user = "u1") => calling("pay", { amount }, { principal: { user } });

  test("include the call being judged, and are kept per user", async () => {
    const { judge, decide, totals, usesTotals } = policyOf(options);
    const { tallies } = await judge(pay(0.1));
    expect(tallies).toEqual([
      { name: "paid/user/u1", amount: 0.1, keepMs: 3_600_000 },
      { name: "calls", amount: 1, keepMs: 86_400_000 },
    ]);
    totals[tallies[0].name] = 0.1;
    expect(await decide(pay(0.2), pay(0.3), pay(0.3, "u2"))).toBe("allow deny allow");
    expect(["pay", "refund", "read_file"].map(usesTotals)).toEqual([true, true, false]);
  });

  test("an amount that cannot be counted denies", async () => {
    expect(await policyOf(options).decide(pay(-1), pay("1"), pay(undefined))).toBe("deny deny deny");
  });
});

describe("authorize", () => {
  test.each([
    [undefined, "allow ask deny"],
    ["allow", "allow ask deny"],
    ["ask", "ask ask deny"],
    [false, "deny deny deny"],
    [{ decision: "deny" }, "deny deny deny"],
    ["yes", "deny deny deny"],
  ])("answering %j can only tighten", async (answer, expected) => {
    const authorize = async (_question, verdict) => {
      verdict.decision = "allow";
      return answer;
    };
    const { decide } = policyOf({ authorize, rules: [{ id: "no", path: "db", decision: "deny" }] });
    expect(await decide(reading("a"), writing("a"), writing("db"))).toBe(expected);
  });

  test("denies if it throws, and is not called early", async () => {
    const { decide } = policyOf({ authorize: () => Promise.reject(new Error("down")) });
    expect(await decide(reading("a"), reading("a", { phase: "early" }))).toBe("deny allow");
  });

  test("its ask offers no grant", async () => {
    const verdict = await policyOf({ authorize: () => ({ decision: "ask", reason: "Late.", approvers: 2 }) }).judge(
      writing("a"),
    );
    expect(verdict).toEqual({ decision: "ask", rule: "authorize", reason: "Late.", approvers: 2 });
  });
});

describe("grants", () => {
  test("for files hold for that tool within the folder", async () => {
    const { grant, decide } = policyOf();
    expect((await grant(writing("docs/a.md"))).label).toBe("write_file in docs/");
    expect(await decide(writing("docs/x/b.md"), writing("docs2/b.md"), writing("b.md"), deleting("docs/a.md"))).toBe(
      "allow ask ask ask",
    );
    await grant(writing("a.md"));
    expect(await decide(writing("b.md"), writing("src/b.md"), writing("legato.yaml"))).toBe("allow ask ask");
  });

  test("for the network hold for that host and port", async () => {
    const { grant, decide } = policyOf();
    await grant(fetching("example.com:443"));
    expect(await decide(...["EXAMPLE.com.:443", "example.com:22", "a.example.com:443"].map(fetching))).toBe(
      "allow ask ask",
    );
  });

  test("lift only the ask that they were given for", async () => {
    const rules = [
      { id: "each", tool: "refund", decision: "ask" },
      { id: "big", tool: "refund", when: "args.amount > 10", decision: "ask" },
      { id: "huge", tool: "refund", when: "args.amount > 100", decision: "deny" },
    ];
    const { grant, decide, grants } = policyOf({ rules });
    const offer = await grant(calling("refund", { amount: 1 }));
    grants.push({ ...offer, rule: "huge" });
    expect(await decide(...[2, 20, 200].map((amount) => calling("refund", { amount })))).toBe("allow ask deny");
  });

  test.each([{ approvers: 2 }, { grants: false }])("are neither offered nor honoured under %j", async (terms) => {
    const earlier = await policyOf({ rules: [{ id: "r", decision: "ask" }] }).grant(calling("refund"));
    const { judge, grants } = policyOf({ rules: [{ id: "r", decision: "ask", ...terms }] });
    grants.push(earlier);
    const { decision, offer } = await judge(calling("refund"));
    expect([decision, offer]).toEqual(["ask", undefined]);
  });

  test("never reach a critical delete", async () => {
    const { grant, judge } = policyOf();
    await grant(deleting("docs/a.md"));
    const { decision, offer } = await judge(deleting("docs/old", { risk: "critical" }));
    expect([decision, offer]).toEqual(["ask", undefined]);
  });
});

describe("an early answer", () => {
  test("refuses what no argument could save", async () => {
    const { decide } = policyOf({ rules: [{ id: "no", path: "db", decision: "deny" }] });
    expect(await decide(...["db/a", "a"].map((path) => writing(path, { phase: "early", args: {} })))).toBe("deny ask");
  });

  test("is never stricter than the final one", async () => {
    const maybe = (...values) => fc.constantFrom(undefined, undefined, ...values);
    const rule = fc.record({
      decision: fc.constantFrom("allow", "allow", "ask", "deny"),
      tool: maybe("write_file", "*_file", "refund"),
      risk: maybe("write", "critical"),
      path: maybe("a", "a/*.md", "*.md"),
      when: maybe("args.n > 1", "size(paths) > 1"),
    });
    const inside = (call, kind, more = {}) => [call, { ...more, effects: [...call.effects, { kind, path: "a/x.md" }] }];
    const calls = [
      [writing("a/x.md"), {}],
      [calling("refund"), {}],
      inside(deleting("a"), "delete", { risk: "critical" }),
      inside(writing("a", { tool: "copy_file" }), "write"),
    ];
    const strictness = ({ decision }) => ["allow", "ask", "deny"].indexOf(decision);
    const property = fc.asyncProperty(
      fc.array(rule, { maxLength: 3 }),
      fc.constantFrom("read-only", "ask", "edit"),
      fc.constantFrom(...calls),
      fc.nat(3),
      fc.boolean(),
      async (rules, mode, [call, later], n, always) => {
        const { judge, grants } = policyOf({ mode, rules: rules.map((one, index) => ({ id: `r${index}`, ...one })) });
        const final = { ...call, ...later, args: { n } };
        const { offer } = await judge(final);
        if (always && offer) grants.push(offer);
        expect(strictness(await judge({ ...call, phase: "early", args: {} }))).toBeLessThanOrEqual(
          strictness(await judge(final)),
        );
      },
    );
    await fc.assert(property, { seed: 4, numRuns: 2000 });
  });
});

test("examples describe the built-in file tools as the tools do", () => {
  const tools = workspaceTools(openWorkspace(temporaryFolder().root), { env: {} }).filter(({ name }) =>
    /_file$|_dir$|^grep$/.test(name),
  );
  expect(tools.length).toBeGreaterThan(10);
  const args = { path: "a", source: "b", destination: "c" };
  for (const tool of tools) {
    expect(BUILT_IN).toHaveProperty(tool.name);
    const effects = tool.effects(args).map(({ kind, path }) => ({ kind, path }));
    expect(sampleCall({ tool: tool.name, args })).toMatchObject({ risk: tool.risk, effects });
  }
});

test("examples judge `jobs` and a direct command as a run does", () => {
  const rules = [{ id: "no-db", path: "db/**", decision: "deny" }];
  const examples = [
    { tool: "jobs", mode: "read-only", expect: "allow" },
    { command: "make", expect: "allow" },
    { command: "make", args: { direct: true }, expect: "ask", rule: "builtin:direct" },
  ];
  for (const example of examples)
    expect.soft(() => policyOf({ mode: "auto", rules, examples: [example] })).not.toThrow();
});

test("a quota's pattern is checked like a rule's", () => {
  const quota = (pattern: string) => () => policyOf({ budgets: { run: { calls: { [pattern]: 1 } } } });
  expect.soft(quota("read_[")).toThrow(/^policy\.budgets\.run\.calls.*does not pair up/);
  expect.soft(quota("*a*a*a*a*b")).toThrow("too many wildcards");
  expect(quota("read_*")).not.toThrow();
});
