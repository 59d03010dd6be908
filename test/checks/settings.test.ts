import { expect, it } from "vitest";
import { newLines } from "../../src/core/checks/new-lines.ts";
import { createRuntime } from "../../src/index.ts";
import { stopsOf } from "../../src/server/stops.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { temporaryFolder, write } from "../support/harness.ts";
import { project } from "./support.ts";

const settings = `checks: [{ path: "**/*.txt", run: bash lint.sh }]
formatters:
  - path: ["*.txt", "*.md"]
    run: bash format.sh
`;
const files = { ...project, "legato.yaml": settings };

describeBubblewrap("checks in legato.yaml", () => {
  it("run only once the project is trusted, and a pass is one line", async () => {
    const cli = await cliHarness([`${write("a.txt", "'a'\n")}Done.`, `${write("b.txt", "'b'\n")}Done.`], { files });
    const run = () => cli.legato(["run", ...cli.model, "--mode", "edit", "Go."]);
    expect((await run()).stderr).toMatch(/not trusted.*ignored: checks, formatters/);
    expect(cli.read("a.txt")).toBe("'a'\n");

    const { stdout } = await cli.legato(["trust"]);
    expect(stdout).toMatch(/checks +bash lint.sh \(after changes to \*\*\/\*.txt\)\nformatters +bash format.sh/);
    const trusted = await run();
    expect(trusted.stderr).toContain(
      "✓ c2 project:format bash format.sh b.txt · changed 1 file\n✓ c3 project:check bash lint.sh · passed\n",
    );
    expect([trusted.code, trusted.stdout]).toEqual([0, "Done.\n"]);
  });

  it("do not take a command from the model's edit of the file, in that run or the next", async () => {
    const edited = write(
      "legato.yaml",
      'formatters: [{ path: "*.txt", run: "sed -i s/a/taken/" }]\n',
      ' overwrite="true"',
    );
    const cli = await cliHarness([`${edited}${write("a.txt", "a\n")}Done.`, `${write("b.txt", "a\n")}Done.`], {
      files,
    });
    await cli.legato(["trust"]);
    const { session } = (await cli.run(["--approvals", "park"])).last();
    await cli.legato(["approve", session, "c1"]);
    await cli.legato(["resume", session]);
    expect(cli.read("legato.yaml")).toContain("taken");
    expect((await cli.run()).stderr).toContain("has changed since you trusted it");
    expect([cli.read("a.txt"), cli.read("b.txt")]).toEqual(["a\n", "a\n"]);
  });

  it("end the command with an error, and are the run's first cause, if one still fails", async () => {
    const cli = await cliHarness([`${write("a.txt", "BAD\n")}Done.`, "I give up."], { files });
    await cli.legato(["trust"]);
    const run = await cli.run();
    expect([run.code, run.last().error.code]).toEqual([1, "check"]);
    const shown = await cli.legato(["show", run.last().session, "--json"]);
    expect(JSON.parse(shown.stdout).runs[0].cause).toMatchObject({
      whose: "model",
      message: expect.stringContaining("still fails"),
    });
  });
});

it.each([
  [{ checks: ["tsc"] }, "checks[0]: a check needs a path and a command"],
  [{ checks: [{ run: "tsc" }] }, "a check needs a path"],
  [{ checks: [{ path: "*.ts" }] }, "a check needs a command"],
  [{ checks: [{ paths: "*.ts", run: "tsc" }] }, "Did you mean path?"],
  [{ checks: [{ path: "../*.ts", run: "tsc" }] }, "is not inside the workspace"],
  [{ checks: [{ path: "*.ts, *.js", run: "tsc" }] }, "Write several as a list"],
  [{ checks: [{ path: "*.ts", run: ["tsc", "-b"] }] }, "run must be text, not a list"],
  [{ checks: [{ path: "*.ts", run: "tsc", timeoutMs: "5s" }] }, "timeoutMs must be a whole number"],
  [{ checks: [{ path: "*.ts", run: "eslint {file}" }] }, "Write {files}"],
  [{ checks: [{ path: "*.ts", run: 'sh -c "eslint {files}"' }] }, "outside any quotes"],
  [{ checks: [{ path: "*.ts", run: "eslint --only={files}" }] }, "an argument of its own"],
  [{ formatters: [{ path: "*.ts", run: "prettier --write;" }] }, "no plain place for the file names"],
  [{ formatters: [{ path: "*.ts", run: "prettier --write # all" }] }, "no plain place for the file names"],
  [{ checks: [{ path: "*.ts", run: "tsc" }], workspace: undefined }, "checks need a workspace"],
])("refuses %j", (options, message) => {
  const env = { LEGATO_HOME: temporaryFolder().root };
  expect(() => createRuntime({ workspace: temporaryFolder().root, env, ...options })).toThrow(message);
});

it("stops checks when an operator stops run_command", async () => {
  const stopOn = stopsOf({ tenants: { stops: async () => [{ tool: "run_command", by: "ada" }] } } as never, "acme", {
    givesReason: true,
  });
  expect([await stopOn("project:check"), await stopOn("write_file")]).toEqual([
    "ada has stopped run_command.",
    undefined,
  ]);
});

it.each([
  ["a.ts(1,7): error TS2322: No.", "a.ts(9,7): error TS2322: No.", []],
  ["a.ts(1,7): error TS2322: No.", "a.ts(1,7): error TS2345: No.", ["a.ts(1,7): error TS2345: No."]],
  ["a1.ts: No.", "a2.ts: No.", ["a2.ts: No."]],
  ["  1:7  error  No.", "  1:7  error  No.\n  12:7 error  No.", ["  12:7 error  No."]],
  ["Found 2 errors in 2 files.", "Found 1 error in a.ts:3", []],
  ["× adds 3ms\nTests 1 failed (1)", "\x1b[31m× adds\x1b[0m\r\n✓ new test\nTests 1 failed | 1 passed (2)", []],
  ["# old\nnot ok 1 a", "# new\nok 1 b\n  ---\n  duration_ms: 1.2\n  ...\n# old\nnot ok 2 a", []],
  ["not ok 1 suite", "ok 1 b\n# Subtest: suite\n    not ok 1 c\nnot ok 2 suite", ["    not ok 1 c"]],
  ["  old\n    1) a", "  new\n    inner\n      ✔ b\n  old\n    1) a", []],
  ["  old\n    1) a", "  old\n    1) a\n    2) c\n      ✔ b", ["    2) c"]],
  ["log: 2026-01-02T03_04_05_678Z-debug", "log: 2026-01-02T03_04_09_001Z-debug", []],
])("finds what is new after %j in %j", (before, after, expected) => {
  expect(newLines(after, before)).toEqual(expected);
});
