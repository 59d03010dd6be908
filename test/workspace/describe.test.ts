import { applyPatch } from "diff";
import fc from "fast-check";
import { expect, test } from "vitest";
import { digest } from "../../src/core/digest.ts";
import type { Blobs, Entry } from "../../src/core/workspace.ts";
import { describeChanges } from "../../src/workspace/describe.ts";

function fileIn(blobs: Blobs, text: string | null, mode = 0o644): Entry | null {
  if (text === null) return null;
  blobs.set(digest(text), Buffer.from(text));
  return { kind: "file", hash: digest(text), size: Buffer.byteLength(text), mode };
}

function diffOf(before: string | null, after: string | null): string {
  const blobs: Blobs = new Map();
  return describeChanges({
    changes: [{ path: "a", before: fileIn(blobs, before), after: fileIn(blobs, after) }],
    blobs,
  });
}

const numbered = (count: number, word = "line") =>
  Array.from({ length: count }, (_, n) => `${word} ${n + 1}\n`).join("");

test("a new file, an append and a deletion show their lines", () => {
  expect(diffOf(null, "x\n")).toBe("create a (2 B)\n@@ -0,0 +1,1 @@\n+x");
  expect(diffOf("x\n", "x\ny\n")).toBe("change a (2 B → 4 B)\n@@ -1,1 +1,2 @@\n x\n+y");
  expect(diffOf("x\n", null)).toBe("delete a (2 B)\n@@ -1,1 +0,0 @@\n-x");
});

test("an edit deep in a large file has true line numbers", () => {
  const before = numbered(300_000);
  expect(diffOf(before, before.replace("line 200000\n", "changed\n"))).toContain(
    "@@ -199997,7 +199997,7 @@\n line 199997\n line 199998\n line 199999\n-line 200000\n+changed\n line 200001",
  );
});

test("a short diff is a patch that gives the new text", () => {
  const text = fc
    .array(fc.constantFrom("a", "b", "\n", "a\n", "c\n"), { maxLength: 30, size: "max" })
    .map((parts) => parts.join(""));
  const property = fc.property(text, text, text, text, (start, from, to, end) => {
    fc.pre(from !== to);
    const [before, after] = [start + from + end, start + to + end];
    const patch = diffOf(before, after);
    fc.pre(!patch.includes("…") && before !== "" && after !== "");
    expect(applyPatch(before, `${patch.slice(patch.indexOf("@@"))}\n`)).toBe(after);
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});

test.each([
  ["a rewrite", numbered(20_000), numbered(20_000, "other")],
  ["one huge line", "x".repeat(5_000_000), "y".repeat(5_000_000)],
])("%s is bounded and shows both sides", (_, before, after) => {
  const diff = diffOf(before, after);
  expect(diff.length).toBeLessThan(9000);
  expect(diff).toMatch(/^-.+^\+/ms);
});

test("many paths are bounded", () => {
  const blobs: Blobs = new Map();
  const changes = Array.from({ length: 5000 }, (_, n) => ({
    path: `f${n}`,
    before: fileIn(blobs, "x\n"),
    after: null,
  }));
  const diff = describeChanges({ changes, blobs });
  expect(diff.length).toBeLessThan(9000);
  expect(diff).toMatch(/more paths$/);
});

test("binary content, moves and modes take a line each", () => {
  expect(diffOf(null, "\0\0\0")).toBe("create a (3 B)\n(binary content)");
  const blobs: Blobs = new Map();
  const entry = fileIn(blobs, "x");
  const changes = [
    { path: "new", before: null, after: entry },
    { path: "old", before: entry, after: null },
    { path: "run", before: entry, after: fileIn(blobs, "x", 0o755) },
  ];
  expect(describeChanges({ changes, blobs, movedFrom: new Map([["new", "old"]]) })).toBe(
    "move old → new\nchange run (1 B)\nmode 644 → 755",
  );
});

test("control characters cannot hide text from the person approving", () => {
  expect(diffOf(null, "a\x1b[2K\rb\u202e\n")).toContain("+a\\u001b[2K\\u000db\\u202e");
});
