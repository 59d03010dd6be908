import { expect, test } from "vitest";
import { definitionOf, definitionText } from "../../src/tools/packs/definition.ts";
import { firstUseOf, holdingChanges, lockedToolOf } from "../../src/tools/packs/hold.ts";
import { packName, packSource } from "../../src/tools/packs/load.ts";
import { ToolLock } from "../../src/tools/packs/lock.ts";
import { temporaryFolder } from "../support/harness.ts";
import { pack, tool } from "./support.ts";

const signal = new AbortController().signal;
const sourceOf = (code: string, limitMs?: number) =>
  packSource("./p.mjs", temporaryFolder({ "p.mjs": code }).root, { limitMs });
const names = ({ tools }) => tools.map(({ name }) => name);

test.each([
  `export default ${tool("a")};`,
  `export const tools = [${tool("a")}];`,
  `export default async () => [${tool("a")}];`,
  `export default { tools: [${tool("a")}] };`,
  `\ufeff${pack(tool("a"))}\r\n`,
])("a pack may be written as %j", async (code) => {
  expect(await sourceOf(code).list(signal)).toMatchObject({ tools: [{ name: "a" }], problems: [] });
});

test("unusable tools are reported once, by name, and the rest stay", async () => {
  const source = sourceOf(pack(tool("a"), tool("b", 'risk: "mild"'), "null", tool("a"), tool("a", 'version: "2"')));
  const first = await source.list(signal);
  expect(names(first)).toEqual(["a", "a"]);
  expect(first.problems).toEqual(
    [/b of the tool pack .\/p.mjs.*mild/, /Entry 3/, /a@1/].map((cause) => expect.stringMatching(cause)),
  );
  expect(await source.list(signal)).toEqual({ tools: first.tools, problems: [], missing: first.problems });
});

test.each([
  ['throw new Error("no\\ndatabase")', "no database"],
  ["export const other = 1;", "exports no tools"],
  ["export default () => new Promise(() => {});", "not ready within", 50],
])("%j is reported in one line", async (code, cause, limitMs?) => {
  const { tools, problems } = await sourceOf(code, limitMs).list(signal);
  expect([tools, problems]).toEqual([
    [],
    [expect.stringMatching(`^The tool pack ./p.mjs cannot be loaded: .*${cause}`)],
  ]);
});

test("a pack has one name however it is spelled", () => {
  const { root, path } = temporaryFolder({ "t.mjs": "" });
  for (const given of ["t.mjs", "./a/../t.mjs", path("t.mjs")]) expect(packName(given, root)).toBe("./t.mjs");
  expect(packName("chart.js", root)).toBe("chart.js");
});

const plain = { name: "a", description: "A.", inputSchema: { type: "object" }, execute: () => "" };

function watched(kind: "pack" | "mcp") {
  const home = temporaryFolder();
  const [lock, origin, now] = [new ToolLock(home.root, "/w"), { kind, name: "o" }, { tools: [] }];
  const inner = { list: async () => ({ tools: now.tools, problems: [] }), close: async () => {} };
  const source = holdingChanges(inner, firstUseOf(lock, origin), origin, "accept");
  return { lock, origin, home, list: (...tools) => Object.assign(now, { tools }) && source.list(signal) };
}

test.each([
  { description: "B." },
  { inputSchema: { type: "object", required: ["x"] } },
  { risk: "read" },
  { feedback: "predictable" },
  { body: ["x"] },
  { recovery: "repeat" },
])("a change to %j is held with one warning, until it is accepted", async (change) => {
  const { lock, origin, list } = watched("pack");
  lock.accept(origin, [lockedToolOf(plain)]);
  expect(names(await list({ ...plain, version: "2", timeoutMs: 5 }))).toEqual(["a"]);
  const changed = { ...plain, ...change };
  expect(await list(changed)).toMatchObject({
    tools: [],
    problems: [expect.stringContaining("a (changed). `accept`")],
  });
  expect(await list(changed)).toMatchObject({ tools: [], problems: [] });
  lock.accept(origin, [lockedToolOf(changed)]);
  expect(await list(changed)).toEqual({ tools: [changed], problems: [] });
});

test("a server is recorded when it first has tools, and a later first use overwrites nothing", async () => {
  const { lock, origin, list } = watched("mcp");
  await list();
  expect(lock.read(origin)).toBeUndefined();
  expect(names(await list(plain))).toEqual(["a"]);
  lock.recordFirstUse(origin, [lockedToolOf({ ...plain, name: "b" })]);
  expect(lock.read(origin)).toEqual([lockedToolOf(plain)]);
});

test("a server that cannot be recorded is left out, with one report", async () => {
  const { home, list } = watched("mcp");
  home.put("tools", "a file in the folder's place");
  const missing = [expect.stringContaining("cannot be written")];
  expect(await list(plain)).toEqual({ tools: [], problems: missing, missing });
  expect(await list(plain)).toEqual({ tools: [], problems: [], missing });
});

test("invisible characters in a description are shown", () => {
  expect(definitionText(definitionOf({ ...plain, description: "A\u{e0041}\u200b" }))).toContain("A<U+E0041><U+200B>");
});
