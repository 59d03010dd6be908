import { describe, expect, test } from "vitest";
import { BROKEN, CHOSEN, changing, NO_OVERLAY, policyOf, running } from "./support.ts";

const allow = (command: string) => ({ id: "fine", command, decision: "allow" });
const NO_DB = { id: "no-db", risk: "write", path: "db/**", decision: "deny" };
const commands = (...lines: string[]) => lines.map((line) => running(line));

test("an allowed script covers what it runs, but deny and ask rules still see inside", async () => {
  const scripts = { test: "look > out.txt", release: "vcs push", clean: "wipe" };
  const rules = [
    allow("npm"),
    { id: "push", command: "vcs push", decision: "ask" },
    { id: "wipe", command: "wipe", decision: "deny" },
  ];
  const { decide } = policyOf({ rules }, { files: { "package.json": JSON.stringify({ scripts }) } });
  expect(await decide(...commands("npm test", "npm run release", "npm run clean", "npm test > a.txt"))).toBe(
    "allow ask deny ask",
  );
});

test("a redirect meets path rules and hidden files before anything runs", async () => {
  const { decide } = policyOf({ mode: "auto", rules: [NO_DB] });
  expect(
    await decide(
      ...commands(
        "echo > ./db/a",
        "cd db && echo > a",
        "look < db/a",
        "look < .env",
        "echo > .env",
        "echo > legato.yaml",
      ),
    ),
  ).toBe("deny deny allow deny ask ask");
});

test("a computed redirect waits for the overlay, and without one may be anywhere", async () => {
  const { decide } = policyOf({ mode: "auto", rules: [NO_DB] });
  expect(await decide(running("look > $OUT"), running("look > $OUT", true))).toBe("allow deny");
});

test("what cannot be analysed asks whatever allows it, and offers no grant", async () => {
  const { judge, decide } = policyOf({ mode: "auto", rules: [{ id: "all", decision: "allow" }] });
  const verdict = await judge(running("$TOOL x"));
  expect([verdict.decision, verdict.offer, verdict.findings.length > 0]).toEqual(["ask", undefined, true]);
  expect(await decide(running("if ("))).toBe("ask");
  expect(
    await policyOf({ rules: [{ id: "wipe", command: "wipe", decision: "deny" }] }).decide(running("$TOOL x")),
  ).toBe("deny");
});

describe("without a sandbox", () => {
  test("every command asks, with the cause, unless the user chose that", async () => {
    const { judge, grants } = policyOf({ mode: "auto", rules: [allow("ls")] }, { confinement: BROKEN });
    grants.push({ rule: "builtin:unconfined", tool: "run_command", scope: { commands: ["ls"] } });
    const { decision, reason, offer } = await judge(running("ls"));
    expect([decision, reason, offer]).toEqual(["ask", BROKEN.why, undefined]);
  });

  test.each([
    ["read-only", "ask deny deny deny deny"],
    ["edit", "ask allow ask ask ask"],
    ["auto", "allow allow allow ask allow"],
  ])("by choice, %s mode keeps its rules", async (mode, expected) => {
    const { decide } = policyOf({ mode, rules: [allow("look")] }, { confinement: CHOSEN });
    expect(await decide(...commands("ls", "look", "filter", "git reset --hard", "look > ../a"))).toBe(expected);
  });
});

test("a command that escapes path rules asks, unless it only reads or has its own grant", async () => {
  const options = { mode: "auto", rules: [NO_DB, allow("look")] };
  const { decide, judge } = policyOf(options);
  expect(await decide(running("look"), running("look", true), running("ls", true))).toBe("allow ask allow");
  expect(await policyOf(options, { confinement: NO_OVERLAY }).decide(running("look"))).toBe("ask");
  expect(
    await policyOf({ mode: "auto", rules: [{ ...NO_DB, tool: "write_file" }] }).decide(running("look", true)),
  ).toBe("allow");

  const asking = policyOf({ ...options, rules: [{ ...NO_DB, decision: "ask" }, allow("look")] });
  await asking.grant(running("look", true));
  expect(await asking.decide(running("look", true), running("filter", true))).toBe("allow ask");
  // A standing yes here would lift the denial.
  expect((await judge(running("look", true))).offer).toBeUndefined();
});

test("a grant for a command on the overlay does not cover it running direct, which the approver is told about", async () => {
  const { decide, grant, judge } = policyOf({ mode: "ask" });
  await grant(running("look"));
  expect(await decide(running("look"), running("look", true))).toBe("allow ask");
  expect((await judge(running("look", true))).findings[0]).toContain("rollback will not cover");
});

describe("a command's changes", () => {
  test("meet only the rules about writes", async () => {
    const rules = [
      NO_DB,
      { id: "each", tool: "run_command", decision: "ask" },
      { id: "lock", command: "look", path: "*.lock", decision: "ask" },
    ];
    const calls = [
      changing("look", "a", "db/a"),
      changing("look", "a"),
      changing("look", "a.lock"),
      changing("filter", "a.lock"),
    ];
    expect(await policyOf({ rules }).decide(...calls)).toBe("deny allow ask allow");
  });

  test.each([
    ["read-only", "deny"],
    ["ask", "ask"],
    ["edit", "allow"],
  ])("from one that looked read-only, in %s mode: %s", async (mode, expected) => {
    expect(await policyOf({ mode }).decide(changing("git status", "a"))).toBe(expected);
  });

  test("are not asked about again where a redirect named them", async () => {
    const { decide } = policyOf({ mode: "auto", rules: [{ id: "docs", path: "docs", decision: "ask" }] });
    const command = "look > docs/a";
    expect(await decide(running(command), changing(command, "docs", "docs/a"), changing(command, "docs/b"))).toBe(
      "ask allow ask",
    );
  });
});

test("a grant does not reach the dangerous form of its command", async () => {
  const { grant, decide } = policyOf();
  expect((await grant(running("git reset a.ts"))).label).toBe("commands that start with `git reset`");
  expect(await decide(...commands("git reset b.ts", "git reset --hard"))).toBe("allow ask");
});
