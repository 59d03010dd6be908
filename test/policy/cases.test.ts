import { chmodSync } from "node:fs";
import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { cliHarness } from "../support/cli.ts";
import { harness, temporaryFolder } from "../support/harness.ts";

const command = (line: string) => [{ call: "run_command", args: { command: line } }];

/** Programs that only add their name and arguments to calls.log in the workspace. */
function stubs() {
  const names = ["look", "filter", "wipe", "vcs"];
  const bin = temporaryFolder(
    Object.fromEntries(names.map((name) => [name, `#!/bin/sh\necho ${name} "$@" >> calls.log\n`])),
  );
  for (const name of names) chmodSync(bin.path(name), 0o755);
  return { root: bin.root, PATH: `${bin.root}:${process.env.PATH}` };
}

/** Runs each line as a task of its own, and says of each whether it asked, how it ended and what ran. */
async function attempts(lines: string[], policy, answer = () => false) {
  const bin = stubs();
  let asked = false;
  const world = await harness(
    lines.flatMap((line) => [command(line), "Done."]),
    {
      policy: { ...policy, readable: [bin.root] },
      env: { PATH: bin.PATH, LEGATO_HOME: temporaryFolder().root },
      onApproval() {
        asked = true;
        return answer();
      },
    },
  );
  const results = [];
  for (const _line of lines) {
    asked = false;
    world.put("calls.log", "");
    const { outcomes } = await world.run();
    results.push(
      [asked ? "asked" : "unasked", ...outcomes, ...world.read("calls.log").split("\n").filter(Boolean).sort()].join(
        ", ",
      ),
    );
  }
  await world.runtime.close();
  return { ...world, results };
}

describeBubblewrap("command rules", () => {
  const rules = [
    { id: "fine", command: ["look", "filter"], decision: "allow" },
    { id: "wipe", command: "wipe", decision: "deny" },
    { id: "push", command: "vcs push", decision: "ask" },
  ];

  test("every part of a compound command is judged before any runs", async () => {
    const lines = [
      "look | filter",
      "look 2>&1",
      'look "a; wipe"',
      "look && wipe",
      "look $(wipe)",
      "look\nwipe",
      "look && if (",
    ];
    expect((await attempts(lines, { rules })).results).toEqual([
      "unasked, ok, filter, look",
      "unasked, ok, look",
      "unasked, ok, look a; wipe",
      ...Array(3).fill("unasked, denied"),
      "asked, denied",
    ]);
  });

  test("prefixes and wrappers hide nothing from an ask, and only harmless ones keep an allow", async () => {
    const pushes = ["CI=1 vcs push", "timeout 5 vcs push", "vcs -C sub push", "sh -c 'vcs push'"];
    // In auto mode nothing but the rule would ask.
    const inAuto = await attempts([...pushes, "vcs status"], { mode: "auto", rules });
    expect(inAuto.results).toEqual([...Array(4).fill("asked, denied"), "unasked, ok, vcs status"]);
    const { results } = await attempts(["timeout 5 look", "PATH=./bin look"], { rules });
    expect(results).toEqual(["unasked, ok, look", "asked, denied"]);
  });

  test("a standing grant covers its prefix, and no redirect", async () => {
    const answers = [{ decision: "allow", scope: "always" }];
    const lines = ["vcs diff", "vcs diff a.ts", "vcs difftool", "vcs diff > protected.txt"];
    const { results, has } = await attempts(lines, {}, () => answers.shift() ?? false);
    expect(results).toEqual(["asked, ok, vcs diff", "unasked, ok, vcs diff a.ts", "asked, denied", "asked, denied"]);
    expect(has("protected.txt")).toBe(false);
  });

  test("a path rule holds against a command that names no path", async () => {
    const policy = { mode: "auto", rules: [{ id: "no-log", risk: "write", path: "*.log", decision: "deny" }] };
    expect((await attempts(["look"], policy)).results).toEqual(["unasked, denied"]);
  });

  test.each(["deny", "park"])("with nobody to ask, --approvals %s gives the reason and exits 3", async (how) => {
    const policy = "rules: [{ id: push, command: vcs push, decision: ask, reason: Pushes need a second look. }]";
    const cli = await cliHarness([command("vcs push"), "I could not push."], { files: { "legato.yaml": policy } });
    const run = (...flags: string[]) =>
      cli.legato(["run", ...cli.model, "--mode", "auto", ...flags, "Push."], { env: { PATH: stubs().PATH } });
    const { code, stdout, stderr, last } = await run("--json", ...(how === "park" ? ["--approvals", how] : []));
    expect([code, last().status, cli.has("calls.log")]).toEqual([3, "needs-approval", false]);
    expect(stdout).toContain("Pushes need a second look.");
    expect(stderr).toMatch(/approv.*c1|c1.*approv/s);
  });
});
