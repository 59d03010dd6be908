import { expect, test } from "vitest";
import { z } from "zod";
import { exportAudit } from "../../src/audit/export.ts";
import { formatHead, readHeads } from "../../src/audit/heads.ts";
import { verifyExport } from "../../src/audit/verify-export.ts";
import { defineTool, sqliteStore } from "../../src/index.ts";
import { begin, closedAfterTest, KEY, note, notes, OTHER, refusal } from "../store/harness.ts";
import { harness, write } from "../support/harness.ts";
import { erased, exported } from "./harness.ts";

const refund = (amount: number) => `<act:refund card="4111-1111" amount="${amount}"/>\n`;

/** One call each is allowed by rule, approved with a change, denied by rule and denied by a person; then a rollback. */
async function incident() {
  const tool = defineTool({
    name: "refund",
    description: "Refund an order.",
    risk: "write",
    feedback: "predictable",
    inputSchema: z.object({ card: z.string(), amount: z.number() }),
    execute: () => {},
  });
  const h = await harness([write("log.txt", "续\n") + refund(20), write("db/x", "x\n"), refund(900), "Stopped."], {
    tools: [tool],
    policy: {
      mode: "edit",
      rules: [
        { id: "logs", path: "log.txt", decision: "allow" },
        { id: "refunds", tool: "refund", decision: "ask", redact: "card" },
        { id: "no-db", path: "db/**", decision: "deny" },
      ],
    },
    onApproval: ({ args }) =>
      args.amount === 900 ? { decision: "deny", by: "cfo" } : { decision: "allow", by: "lead", args: { amount: 15 } },
  });
  const principal = { tenant: "acme", user: "ada" };
  const { session } = await h.run("PROMPT", { principal });
  await h.runtime.rollback(session, { principal: { ...principal, user: "ops", roles: ["admin"] }, force: true });
  return { ...h, session, lines: await exported(h.store, "acme") };
}

test("each call has its actor, tenant, rule or person, redacted arguments and outcome", async () => {
  const { lines, session } = await incident();
  const rows = lines.map((line) => JSON.parse(line));
  const common = { tenant: "acme", session, user: "ada", actor: "legato" };
  const card = expect.stringContaining("[redacted:");
  expect(rows.filter(({ type }) => type === "call.settled")).toMatchObject([
    { ...common, call: "c1", tool: "write_file", rule: "logs", by: [], arguments: { content: "续\n" }, outcome: "ok" },
    { ...common, call: "c2", rule: "refunds", by: ["lead"], arguments: { card, amount: 15 }, outcome: "ok" },
    { ...common, call: "c3", decision: "deny", rule: "no-db", arguments: { path: "db/x" }, outcome: "denied" },
    { ...common, call: "c4", decision: "deny", rule: "refunds", by: ["cfo"], outcome: "denied" },
  ]);
  expect(rows.filter(({ type }) => type?.startsWith("undo."))).toMatchObject([
    { actor: "ops" },
    { call: "c1", tool: "write_file", rule: "logs", outcome: "undone" },
  ]);
  expect(rows.filter(({ call }) => call === "c1").map(({ type }) => type)).toEqual(
    expect.arrayContaining(["call.decided", "call.started"]),
  );
  const place = (type: string) => rows.findIndex((row) => row.call === "c1" && row.type === type);
  expect(place("call.decided")).toBeLessThan(place("call.started"));
  expect(lines.join("")).not.toMatch(/4111-1111|PROMPT|[^\n -~]/);
});

test("an export verifies by itself, and no longer once any line is removed or moved, or any field changed", async () => {
  const { lines } = await incident();
  const holds = async (changed: string[]) => (await verifyExport(changed, "export").catch(() => ({ ok: false }))).ok;
  expect(await holds(lines)).toBe(true);
  for (const [index, line] of lines.entries()) {
    expect(await holds(lines.toSpliced(index, 1)), `without ${line}`).toBe(false);
    if (index > 0) expect(await holds(lines.toSpliced(index - 1, 2, line, lines[index - 1]))).toBe(false);
    const row = JSON.parse(line);
    const changes: object[] = Object.keys(row).map((name) => ({ [name]: name === "contents" ? ["[]"] : "other" }));
    if (row.contents?.length) changes.push({ contents: [], arguments: null });
    if (row.kind === "record") changes.push({ kind: "link" });
    for (const change of changes)
      expect(await holds(lines.with(index, JSON.stringify({ ...row, ...change }))), JSON.stringify(change)).toBe(false);
  }
});

test("a filtered or erased export still verifies, against heads too", async () => {
  const { store, lines, session } = await incident();
  const against = await readHeads(lines, "export");
  const records = (given: string[]) => given.map((line) => JSON.parse(line)).filter(({ kind }) => kind === "record");
  const all = records(lines);
  const since = Date.parse(all.find(({ type, call }) => type === "call.settled" && call === "c2").time);

  const late = await exported(store, "acme", { since });
  expect(records(late).map(({ seq }) => seq)).toEqual(
    all.filter(({ time }) => Date.parse(time) >= since).map(({ seq }) => seq),
  );
  const early = await exported(store, "acme", { session, until: since });
  expect(records(early).length + records(late).length).toBe(all.length);
  const cfos = await exported(store, "acme", { user: "cfo" });
  expect(records(cfos)).toMatchObject([
    { type: "approval.answered" },
    { call: "c4", arguments: { amount: 900 } },
    { type: "round.cut" },
  ]);
  expect(await exported(store, "acme", { user: "nobody" })).toHaveLength(2);

  await erased(store, "acme", { session });
  const after = await exported(store, "acme");
  expect(records(after).slice(0, -1)).toEqual(
    all.map((row) => ({ ...row, arguments: null, contents: [], erased: true })),
  );
  for (const file of [late, early, cfos, after])
    expect(await verifyExport(file, "export", { against })).toMatchObject({ ok: true, anchored: 1 });
  const other = [{ ...against[0], hash: "0".repeat(64) }];
  expect((await verifyExport(after, "export", { against: other })).problems).toMatchObject([{ fault: "rebuilt" }]);
});

test("an export gives its first records before it reads the next session", async () => {
  const store = closedAfterTest(sqliteStore(":memory:"));
  await begin(store, KEY, notes(1));
  const lease = await begin(store, OTHER, notes(1));
  const seen: string[] = [];
  for await (const line of exportAudit(store, "acme")) {
    if (line.kind !== "record") continue;
    if (seen.push(`${line.session} ${line.seq}`) === 1) await store.append(lease, 1, [note(2)]);
  }
  expect(seen).toEqual(["one 1", "two 1", "two 2"]);
});

test("CSV cells stay text, and no text passes for a head", async () => {
  const store = closedAfterTest(sqliteStore(":memory:"));
  const fake = formatHead({ tenant: "acme", session: "fake", seq: 1, hash: "0".repeat(64) });
  const actors = ["=1+1", " @a", "-2", 'a,"b"\r\n\x1b[2J', "x;=1", "007", fake, "y".repeat(40_000)];
  const records = actors.map((actor, n) => note(n, { actor }));
  await begin(store, { tenant: "acme", session: "12e4" }, records);
  const lines = await exported(store, "acme", {}, { format: "csv" });
  expect(lines[0]).toMatch(/^\ufefftime,tenant,session,seq,type,actor,/);
  expect(lines.slice(1, -1).map((line) => /^"[^"]+","acme","'12e4",\d,"note",(.*),{10}"\{/s.exec(line)?.[1])).toEqual([
    ...[`"'=1+1"`, `"' @a"`, `"'-2"`, String.raw`"a,""b""\u000d\u000a\u001b[2J"`, String.raw`"x\u003b=1"`, `"'007"`],
    expect.not.stringContaining(fake),
    `"${"y".repeat(32_000)} [8,000 more characters]"`,
  ]);
  for (const file of [lines, await exported(store, "acme")])
    expect(await readHeads(file, "export")).toMatchObject([{ session: "12e4", seq: 8 }]);
  expect(await refusal(readHeads(["", fake.slice(0, -1)], "heads.csv"), "usage")).toContain("heads.csv:2");
});
