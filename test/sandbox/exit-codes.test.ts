import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";

const COMMANDS = ["echo fine", "grep absent a.txt", "git log", "echo made > b.txt; exit 1"];
const files = { "a.txt": "a\n" };

describeBubblewrap("a command's exit code", () => {
  test("the model, the progress lines and every report tell success, a plain no and failure apart", async () => {
    const tags = COMMANDS.map((command) => `<act:run_command>\n${command}\n</act:run_command>\n`);
    const h = await cliHarness([...tags, "Done."], { files });
    const { stderr } = await h.legato(["run", ...h.model, "--flow", "text", "--mode", "auto", "Go."]);
    expect(stderr.match(/^. c\d/gm)).toEqual(["✓ c1", "- c2", "✗ c3", "✗ c4"]);
    expect([1, 2, 3, 4].map((request) => /^c\d run_command .*: (.*)$/m.exec(h.told(request))?.[1])).toEqual([
      "ok",
      "exit code 1",
      "failed, exit code 128",
      "failed, exit code 1",
    ]);
    expect(h.read("b.txt")).toBe("made\n");

    const session = /session (\w+)/.exec(stderr)?.[1] ?? "";
    const printed = async (...args: string[]) => (await h.legato(args)).stdout;
    expect((await printed("show", session)).match(/^ {2}\S c\d/gm)).toEqual(["  ✓ c1", "  - c2", "  ✗ c3", "  ✗ c4"]);
    expect(await printed("show", session, "--call", "c4")).toMatch(/Outcome +failed, exit code 1/);
    const page = await printed("show", session, "--html", "-");
    expect(page.match(/(?<=id="c\d" class=")\w+/g)).toEqual(["good", "quiet", "bad", "bad"]);
    expect(JSON.parse(await printed("show", session, "--call", "c4", "--json"))).toMatchObject({
      outcome: "ok",
      exitCode: 1,
      halts: true,
    });
    expect((await h.legato(["replay", session])).code).toBe(0);
  });

  test("a native result is an error only if the command failed, and events keep the outcome ok", async () => {
    const calls = COMMANDS.map((command) => [{ call: "run_command", args: { command } }]);
    const h = await cliHarness([...calls, "Done."], { files, format: "anthropic" });
    const { events } = await h.run(["--mode", "auto", "--flow", "native"]);
    const settled = events().filter(({ type }) => type === "call.settled");
    expect(settled.map(({ outcome, exitCode }) => [outcome, exitCode])).toEqual([
      ["ok", undefined],
      ["ok", 1],
      ["ok", 128],
      ["ok", 1],
    ]);
    const errors = h.provider.requests.map(({ body }) => JSON.stringify(body).split('"is_error":true').length - 1);
    expect(errors).toEqual([0, 0, 0, 1, 2]);
  });

  test("an eval that asks for a command is not satisfied by one that failed", async () => {
    const suite = (outcome: string) =>
      `cases:\n  - name: build\n    prompt: Build it.\n    mode: auto\n    expect:\n      calls: [{ tool: run_command, outcome: ${outcome} }]\n`;
    const replies = [[{ call: "run_command", args: { command: "exit 2" } }], "It failed."];
    const h = await cliHarness([...replies, ...replies], {
      files: { "ok.yaml": suite("ok"), "failed.yaml": suite("failed") },
    });
    const evaluate = (file: string) => h.legato(["eval", file, ...h.model]);
    expect(await evaluate("ok.yaml")).toMatchObject({ code: 1, stdout: expect.stringContaining("c1 was failed") });
    expect((await evaluate("failed.yaml")).code).toBe(0);
  });
});
