import { expect, test } from "vitest";
import { write } from "../support/harness.ts";
import { bench } from "./support.ts";

const FIRST = "cases:\n  - { name: fine, prompt: Go., expect: { status: done } }\n";
const second = (...lines: string[]) =>
  `${FIRST}  - name: b\n    prompt: Go.\n${lines.map((l) => `    ${l}\n`).join("")}`;
const done = "expect: { status: done }";

test("a malformed suite names the file, the line and the cause, before anything is sent", async () => {
  const { legato, put, provider, path } = await bench([], { "broken.mjs": "export default 5 +", "notes.txt": "x" });
  const cases: [string, string][] = [
    ["", "1: the suite has no cases"],
    ["cases: [\n", "2: this is not valid YAML"],
    [`${FIRST}repeat: 3`, '3: unknown key "repeat". Did you mean repeats?'],
    [`${FIRST}passRate: 80`, "3: passRate must be above 0 and at most 1"],
    [`${FIRST}flows: [inlined]`, '3: each entry of flows cannot be "inlined"'],
    [`${FIRST}flows: []`, "3: flows is empty"],
    [`${FIRST}models: [nobody/x]`, '3: Unknown provider "nobody"'],
    [`${FIRST}tools: ./broken.mjs`, "3: The tool pack ./broken.mjs cannot be loaded"],
    [`${FIRST}  - { name: fine, prompt: Go., ${done} }`, "3: two cases are named fine"],
    [second(), "3: this case has no expect"],
    [second("expect: {}"), "5: expect is empty"],
    [second("expect:", "  files: {}"), "6: files is empty"],
    [second("expect:", "  files: { a: { contains: [] } }"), "6: contains is empty"],
    [second("expect:", "  files: { a: { matches: ( } }"), "6: Invalid regular expression"],
    [second("expect:", "  files: { a: hello }"), '6: a cannot be "hello"'],
    [second("expect:", "  forbid: run_comand"), "6: there is no tool run_comand. Did you mean run_command?"],
    [second(done, "files: { ../up: x }"), '6: "../up" is not a path inside the folder'],
    [second(done, "files: { a: x, a/b: x }"), "6: a is a file"],
    [second(done, "folder: gone"), `6: ${path("gone")} does not exist`],
    [second(done, "recording: notes.txt"), `6: ${path("notes.txt")} is not an exported session`],
  ];
  for (const [suite, cause] of cases) {
    put("suite.yaml", suite);
    const { code, stderr } = await legato("eval", "suite.yaml");
    expect(stderr).toContain(`suite.yaml:${cause}`);
    expect([code, stderr.split("\n").length]).toEqual([2, 2]);
  }
  expect(provider.requests).toEqual([]);
});

test("a suite reads the same with a BOM, CRLF or UTF-16", async () => {
  const suite = "cases:\n- name: a\n  prompt: Go.\n  expect:\n    files:\n      a:\n        equals: |\n          é\n";
  const { evaluate, put } = await bench(() => `${write("a", "é\n")}Done.`, {});
  const windows = `\ufeff${suite.replaceAll("\n", "\r\n")}`;
  for (const saved of [windows, Buffer.from(windows, "utf16le")]) {
    put("suite.yaml", saved);
    expect(await evaluate()).toMatchObject({ code: 0, trials: [{ status: "passed" }] });
  }
});
