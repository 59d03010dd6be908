import { expect, test } from "vitest";
import { cliHarness } from "../support/cli.ts";
import { write } from "../support/harness.ts";

const POLICY = `mode: edit
rules:
  - { id: no-db, risk: write, path: "db/**", decision: deny, reason: Migrations go through review. }
  - { id: push, command: git push, decision: ask }
  - { id: big-refund, tool: refund, when: "args.amount > 1000.0", decision: ask, approvers: 2 }
  - { id: refunds, tool: refund, role: finance, decision: allow }
`;

test("policy check lists the layers and explains verdicts", async () => {
  const cli = await cliHarness([], { files: { "p.yaml": POLICY, "db/a.sql": "" } });
  const check = (...args: string[]) => cli.legato(["policy", "check", "--policy", "p.yaml", ...args]);
  const [layers, refund, push, folder, wrong] = await Promise.all([
    check(),
    check("refund", '{"amount":5}', "--role", "finance"),
    check("--command", "git push > log.txt", "--sandbox", "none", "--json"),
    check("move_file", '{"source":"./db/","destination":"old"}', "--json"),
    check("refund", "{amount:5}"),
  ]);
  expect([layers.code, layers.stdout]).toEqual([
    0,
    expect.stringMatching(/file: p.yaml, 4 rules\n {2}deny +no-db +p.yaml:3\n.*Mode: edit/s),
  ]);
  expect(refund.stdout).toMatch(
    /^allow, by refunds.*big-refund +p.yaml:5 +its condition is false.*Default of edit mode\n {2}ask/s,
  );
  expect(push.last()).toMatchObject({
    verdict: { decision: "ask", rule: "push", findings: expect.arrayContaining([expect.stringContaining("network")]) },
    matched: [{ rule: "push", place: "p.yaml:4" }],
    near: [{ rule: "no-db", why: "it is for the path db/**" }],
  });
  expect(folder.last().verdict).toMatchObject({ decision: "deny", rule: "no-db" });
  expect([wrong.code, wrong.stderr]).toEqual([2, expect.stringContaining("The arguments are not JSON")]);
});

test("a project's mode holds only while it is trusted", async () => {
  const reply = `${write("a.txt", "a\n")}Done.`;
  const cli = await cliHarness([reply, "Refused.", reply], { files: { "legato.yaml": POLICY } });
  const run = () => cli.legato(["run", ...cli.model, "Write a.txt."]);
  expect((await cli.legato(["trust", "--dry-run"])).stdout).toMatch(
    /^Would trust.*mode +edit.*refunds: tool refund; role finance/s,
  );
  expect(await run()).toMatchObject({ code: 3, stderr: expect.stringContaining("`legato trust`") });
  await cli.legato(["trust"]);
  expect([(await run()).code, cli.has("a.txt")]).toEqual([0, true]);
  await cli.legato(["trust", "--revoke"]);
  expect((await cli.legato(["policy", "check", "--json"])).last()).toMatchObject({
    mode: "ask",
    layers: [{ trusted: false }],
  });
});

test("an invalid policy, or a flag past the organisation's limit, stops a run before any request", async () => {
  const cli = await cliHarness([], { files: { "bad.yaml": "\nrulez: []", "org.yaml": "mode: ask" } });
  const invalid = await cli.run(["--policy", "bad.yaml"]);
  expect([invalid.code, invalid.stderr]).toEqual([
    2,
    expect.stringMatching(/^legato: .*bad.yaml:2: unknown key "rulez". Did you mean rules\?\n$/),
  ]);
  const capped = await cli.legato(["run", ...cli.model, "--mode", "edit", "Go."], {
    env: { LEGATO_ORG_POLICY: "org.yaml" },
  });
  expect([capped.code, capped.stderr, cli.provider.requests]).toEqual([
    2,
    expect.stringContaining("no mode looser than ask"),
    [],
  ]);
});
