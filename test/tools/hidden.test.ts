import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listDir } from "../../src/tools/files/read.ts";
import { glob, grep } from "../../src/tools/search/search.ts";
import { toolsOn } from "./driver.ts";

const FILES = {
  ".env": "MARKER=root\n".repeat(300),
  "app/.env": "MARKER=sub\n",
  "app/main.ts": "MARKER is read here\n",
  "vault/deep/key.txt": "MARKER=vault\n",
  "vault/a\n./posing.txt": "MARKER=posing\n",
  "vault/blob.bin": "MARKER\0",
  "app/late.bin": `shown\n${"filler\n".repeat(30_000)}\0`,
};

/** Only the folder `vault` is named, not what is in it. Nothing is hidden from the user `owner`. */
const boundaries = { hides: (path: string, { user }) => user !== "owner" && /(^|\/)\.env$|^vault$/.test(path) };

function hiding(files = FILES) {
  const { workspace, root } = toolsOn(files);
  symlinkSync(".env", join(root, "alias"));
  symlinkSync("vault", join(root, "door"));
  return (factory, input, user = "ada") =>
    factory(workspace, boundaries).execute(input, { signal: new AbortController().signal, principal: { user } });
}

const listing = (workspace, boundaries) => listDir(workspace, { boundaries });

test("grep gives no match, content or count from a hidden file", async () => {
  const run = hiding();
  expect(await run(grep, { pattern: "MARKER" })).toEqual({
    output: "app/main.ts:1:MARKER is read here",
    summary: "found 1",
  });
  expect((await run(grep, { pattern: "MARKER=sub" }, "owner")).output).toBe("app/.env:1:MARKER=sub");
});

test.each([".env", "app/../.env", "app/.env", "alias", "door", "door/deep/key.txt", "vault/deep", "vault/blob.bin"])(
  "grep in %s answers as though nothing matched",
  async (path) => {
    const run = hiding();
    expect(await run(grep, { pattern: "MARKER", path })).toEqual(await run(grep, { pattern: "absent" }));
    expect((await run(grep, { pattern: "MARKER", path }, "owner")).output).not.toMatch(/^No matches/);
  },
);

test("ripgrep's remark on a binary file does not disguise the hidden file after it", async () => {
  const run = hiding({
    "app/late.bin": FILES["app/late.bin"],
    "vault/key.txt": "shown to nobody\n",
    "z.txt": "shown\n",
  });
  expect((await run(grep, { pattern: "shown" })).output).toBe("app/late.bin:1:shown\nz.txt:1:shown");
});

test("glob leaves hidden files out", async () => {
  const run = hiding();
  expect((await run(glob, { pattern: "**" })).output).toBe("app/late.bin\napp/main.ts");
  expect((await run(glob, { pattern: "door/**" })).output).toMatch(/^No files match/);
  expect((await run(glob, { pattern: "**/.env" }, "owner")).output).toBe(".env\napp/.env");
});

test("list_dir marks a hidden name, without its size, and does not list a hidden folder", async () => {
  const run = hiding();
  expect((await run(listing, {})).output.split("\n")).toEqual([
    ".env (hidden by policy)",
    "alias -> .env",
    "app/",
    "door -> vault",
    "vault (hidden by policy)",
  ]);
  await expect(run(listing, { path: "door/deep" })).rejects.toMatchObject({ outcome: "denied" });
});

test.each([
  ["copy_file", "app", ["app/.env", "app/lib/a.ts"]],
  ["move_file", "app", ["app/.env", "app/lib/a.ts"]],
  ["move_file", "app/.env", ["app/.env"]],
])("%s of %s tells policy of every file that it takes", async (tool, source, reads) => {
  const driver = toolsOn({ "app/.env": "MARKER", "app/lib/a.ts": "" });
  await driver.call(tool, { source, destination: "other" });
  expect(driver.lastPlan?.reads?.toSorted()).toEqual(reads);
});
