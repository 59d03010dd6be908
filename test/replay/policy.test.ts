import { expect, test } from "vitest";
import { temporaryFolder, write } from "../support/harness.ts";
import { command, legato, payments, payTag, recorder } from "./support.ts";

async function judged(file: string, policy: object, ...flags: string[]) {
  const yaml = temporaryFolder({ "new.yaml": JSON.stringify(policy) }).path("new.yaml");
  const result = await legato(["replay", file, "--policy", yaml, "--json", ...flags]);
  const { judged, different, unjudged } = result.json();
  return {
    code: result.code,
    judged,
    different: different.map(
      ({ call, was, now }) => `${call} ${was.decision} ${was.rule} > ${now.decision} ${now.rule}`,
    ),
    unjudged: unjudged.map(({ call, why }) => `${call} ${why}`),
    text: (await legato(["replay", file, "--policy", yaml, ...flags])).stdout,
  };
}

test("another policy is tried on the recorded principal, mode, paths and the contents of folders", async () => {
  const old = { rules: [{ id: "no-notes", path: "notes/**", decision: "deny" }] };
  const replies = [
    write("a.txt", "1\n") + write("notes/b", "2\n"),
    '<act:redo call="c2" path="db/b"/>\n<act:copy_file source="keep" destination="copy"/>\nDone.',
  ];
  const h = await recorder(replies, {
    files: { "keep/x.pem.txt": "" },
    policy: { mode: "edit", ...old },
    provider: { chunkSize: 4000 },
  });
  const file = await h.exported((await h.run("Go.", { principal: { user: "u1", roles: ["intern"] } })).session);
  expect(await judged(file, old)).toMatchObject({ code: 0, judged: 4, different: [], unjudged: [] });

  const result = await judged(file, {
    rules: [
      {
        id: "interns",
        when: '"intern" in principal.roles && args.path == "db/b"',
        tool: "write_file",
        decision: "deny",
        reason: "Not the database.",
      },
      { id: "inside", path: "copy/*.txt", decision: "ask" },
    ],
  });
  expect([result.code, result.different]).toEqual([
    1,
    ["c2 deny no-notes > allow mode:edit", "c3 allow mode:edit > deny interns", "c4 allow mode:edit > ask inside"],
  ]);
  expect(result.text).toContain(
    "c3 write_file db/b\n  was allow, by mode:edit\n  now deny, by interns: Not the database.\n",
  );
  expect((await judged(file, old, "--mode", "read-only")).different).toHaveLength(3);
});

test("running totals are those of the time, or the session's own added up again, or else named as unknown", async () => {
  const limit = (most: number, per: string, name = "spent") => ({
    totals: { [name]: { tool: "pay", amount: "args.amount", window: "24h", per } },
    rules: [
      { id: "pay", tool: "pay", decision: "allow" },
      { id: "limit", tool: "pay", when: `totals.${name} > ${most}`, decision: "deny" },
    ],
  });
  const h = await recorder([`${payTag(50)}Done.`, `${payTag(10) + payTag(20)}Done.`], {
    tools: [payments().pay],
    policy: limit(100, "tenant"),
  });
  await h.run();
  const file = await h.exported((await h.run()).session);
  expect((await judged(file, limit(70, "tenant"))).different).toEqual(["c2 allow pay > deny limit"]);
  expect((await judged(file, limit(25, "session", "own"))).different).toEqual(["c2 allow pay > deny limit"]);
  expect((await judged(file, limit(30, "session", "own"))).different).toEqual([]);
  const unknown = await judged(file, limit(25, "user", "other"));
  expect([unknown.judged, unknown.unjudged[0]]).toEqual([
    0,
    expect.stringMatching(/^c1 the running total other.*not recorded/),
  ]);
});

test("commands are analysed again, and what the journal does not hold is never guessed", async () => {
  const replies = [[command("echo hello")], [command("npm run build")], '<act:pay amount="1" card="41111111"/>\nDone.'];
  const rules = [{ id: "cards", tool: "pay", redact: "card" }];
  const policy = { mode: "edit", sandbox: "none", rules };
  const h = await recorder(replies, {
    tools: [payments().pay],
    policy,
    onApproval: ({ args }) => !String(args.command).includes("npm"),
  });
  const file = await h.exported((await h.run()).session);
  const withCondition = (when: string) =>
    judged(file, {
      rules: [
        { id: "quiet", command: "echo *", decision: "deny" },
        { id: "x", tool: "pay", when, decision: "deny" },
      ],
    });
  expect(await withCondition("args.card > 0")).toMatchObject({
    different: [expect.stringMatching(/^c1 .* > deny quiet$/)],
    unjudged: ["c2 it depends on what package.json held", expect.stringMatching(/^c3 .*redacted/)],
  });
  expect((await withCondition("context.risky")).unjudged[1]).toMatch(/^c3 .*host's context/);
});
