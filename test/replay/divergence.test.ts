import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "tsdown";
import { expect, onTestFinished, test } from "vitest";
import { readRecording } from "../../src/replay/recording.ts";
import { temporaryFolder, untilHangUp, write } from "../support/harness.ts";
import { legato, read, recorder } from "./support.ts";

/** The second call is refused for its path, so the stream is cut while its body is still arriving. */
async function cutSession() {
  const replies = [
    [write("a.txt", "one\n"), '<act:write_file path="../out">\nhalf', untilHangUp],
    [read("a.txt")],
    "Done.",
  ];
  const h = await recorder(replies);
  const { session, outcomes } = await h.run("Write the harbour log.");
  expect([outcomes, h.provider.requests[0].hungUp]).toEqual([["ok", "denied", "ok"], true]);
  return { h, session, file: await h.exported(session) };
}

function altered(file: string, change: (text: string) => string | Uint8Array) {
  const copy = temporaryFolder().path("altered.jsonl");
  writeFileSync(copy, change(readFileSync(file, "utf8")));
  return copy;
}

test("a run that was cut mid-stream replays offline, and with another prompt it stops at the first request", async () => {
  const { h, session, file } = await cutSession();
  rmSync(h.path("a.txt"));
  const same = `Session ${session} replays with no divergence: 3 rounds, 3 calls`;
  expect(await legato(["replay", session], h.home.root)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(same),
  });
  expect(await legato(["replay", file])).toMatchObject({ code: 0, stdout: expect.stringContaining(same) });
  expect([h.list(), h.provider.requests.length]).toEqual([[], 3]);

  const { code, stdout } = await legato([
    "replay",
    altered(file, (text) => text.replace("the harbour log", "the harbour map")),
  ]);
  expect(code).toBe(1);
  expect(stdout).toMatch(
    /diverges at record 3 of \d+, after 0 rounds[\s\S]*round\.started 1[\s\S]*Write the harbour map\./,
  );
});

test.each([
  [
    "the model's words",
    '<act:write_file path=\\"a.txt',
    '<act:write_file path=\\"b.txt',
    "call.received c1",
    "args.path",
  ],
  ["a tool's output", '"observation":"1|one', '"observation":"1|two', "call.settled c3 ok", "fingerprint"],
  ["a receipt", "c2 write_file", "c7 write_file", "round.started 2", "receipts.0.text"],
  ["a verdict", '"decision":"allow"', '"decision":"deny"', "call.started c1", "type"],
  ["a cut", '"from":3', '"from":2', "round.cut c2 failure", "from"],
  ["a limit", '"maxRounds":200', '"maxRounds":2', "round.started 3", "type"],
  ["the ending", '"status":"done"', '"status":"stuck"', "run.ended stuck", "status"],
])("an export in which %s was altered diverges there", async (_what, from, to, recorded, field) => {
  const { file } = await cutSession();
  const result = await legato(["replay", altered(file, (text) => text.replace(from, to)), "--json"]);
  expect([result.code, result.json().divergence]).toMatchObject([
    1,
    { recorded, differences: expect.arrayContaining([expect.objectContaining({ field })]) },
  ]);
});

test.each([
  [
    "words a receipt differently",
    "core/conversation/receipts.ts",
    "[receiptWords.heading, ...lines]",
    "[...lines]",
    "round.started 2",
  ],
  ["cuts from another call", "core/loop/stops.ts", "from: number + 1,", "from: number,", "round.cut c2 failure"],
  [
    "lets no failure block",
    "core/loop/blocking.ts",
    "return !ended.result.harmless;",
    "return false;",
    "call.settled c2 denied",
  ],
  [
    "keeps the newline after a tag",
    "inline/call-reader.ts",
    "if (text.openingNewline) cursor",
    "if (false) cursor",
    "call.received c1",
  ],
])("a core that %s diverges from the real one's session", async (_flaw, path, find, replace, recorded) => {
  const { file } = await cutSession();
  const root = resolve(import.meta.dirname, "../..");
  expect(readFileSync(join(root, "src", path), "utf8")).toContain(find);
  mkdirSync(join(root, "node_modules/.cache"), { recursive: true });
  const outDir = mkdtempSync(join(root, "node_modules/.cache/replay-"));
  onTestFinished(() => rmSync(outDir, { recursive: true }));
  const transform = (source: string, id: string) =>
    resolve(id) === join(root, "src", path) ? source.replace(find, replace) : undefined;
  const options = { config: false, cwd: root, outDir, dts: false, fixedExtension: true, logLevel: "silent" } as const;
  await build({ ...options, entry: "src/replay/index.ts", plugins: [{ name: "mutate", transform }] });
  const { replay } = await import(pathToFileURL(join(outDir, "index.mjs")).href);
  expect((await replay(await readRecording(file))).divergence).toMatchObject({ recorded });
});

test("an export reads the same with a BOM, CRLF or UTF-16, and a damaged one is refused in one line", async () => {
  const { file } = await cutSession();
  for (const save of [
    (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
    (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  ])
    expect((await legato(["replay", altered(file, save)])).code).toBe(0);

  const without = (index: number) => (text: string) => text.trimEnd().split("\n").toSpliced(index, 1).join("\n");
  for (const [change, complaint] of [
    [() => "", "is not an exported session"],
    [without(-1), "is incomplete"],
    [without(-2), "is incomplete"],
    [without(2), ":3: record 2 should come here"],
    [(text) => text.slice(0, 3000), "not a JSON object"],
    [(text) => text + text, "more after the end"],
    [(text) => text.replace('"version":1', '"version":2'), "Upgrade Legato"],
    [(text) => text.replace('"base64":"', '"base64":"AAAA'), "does not match its hash"],
    [(text) => text.replace('"type":"round.started"', '"type":"other"'), "do not make a session"],
    [(text) => text.replace('"setup":', '"other":'), "cannot be replayed"],
  ] as const) {
    const { code, stderr } = await legato(["replay", altered(file, change)]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(new RegExp(`^legato: .*${complaint}.*\n$`))]);
  }
});

test("wrong usage names its cause, and an export overwrites nothing unasked", async () => {
  const { h, session, file } = await cutSession();
  for (const [args, complaint] of [
    [["replay", "nobody"], "There is no session nobody"],
    [["replay", "gone.jsonl"], "does not exist"],
    [["replay", session, "--policy", "gone.yaml"], "does not exist"],
    [["replay", session, "--mode", "edit"], "only with --policy"],
    [["replay", session, "--into", file], "cannot be used as a folder"],
    [["export", session, "-o", file], "give --force"],
    [["export", session, "-o", "no/such/folder"], "cannot be written"],
  ] as [string[], string][])
    expect(await legato(args, h.home.root)).toMatchObject({ code: 2, stderr: expect.stringContaining(complaint) });
});
