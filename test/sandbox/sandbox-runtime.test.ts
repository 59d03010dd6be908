import fs from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openWorkspace } from "../../src/workspace/index.ts";
import { defaultLimits } from "../../src/workspace/sandbox/limits.ts";
import { Reach } from "../../src/workspace/sandbox/reach.ts";
import { Runner } from "../../src/workspace/sandbox/runner.ts";
import { findSandboxRuntime, openSandboxRuntime } from "../../src/workspace/sandbox/sandbox-runtime.ts";
import { Scratch } from "../../src/workspace/sandbox/scratch.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { contentsOf, tempFolder } from "../workspace/folders.ts";
import { eventually, MARKER, markedSleep, systemPath } from "./shell.ts";

/** Only macOS chooses this backend, so here it is opened by hand. */
async function open(program = findSandboxRuntime()) {
  const root = tempFolder({ ".env": MARKER, "legato.yaml": "mine", shown: "shown\n" });
  const home = tempFolder({ ".ssh/id": MARKER, "state/journal": MARKER });
  const setting = {
    workspace: openWorkspace(root),
    env: { PATH: systemPath, HOME: home, DUMMY_API_KEY: MARKER, PLAIN: "it's kept" },
    stateFolder: join(home, "state"),
    boundaries: { hides: (path) => path === ".env", hostAccess: () => "unlisted", listsHosts: false },
    readable: [],
    limits: defaultLimits,
  };
  const reach = new Reach(setting);
  const scratch = new Scratch(setting, reach);
  onTestFinished(() => scratch.close());
  const runner = new Runner(setting, scratch, await openSandboxRuntime(setting, reach, program, scratch));
  const run = (command: string, signal = new AbortController().signal) =>
    runner.run({ command, session: "s", principal: {} }, 60_000, signal);
  return { root, home, runner, run };
}

describeBubblewrap("the sandbox-runtime backend", () => {
  test("a command writes in the workspace alone, reads no secret, and dies whole when cancelled", async () => {
    const { root, home, runner, run } = await open();
    expect(runner.confinement).toEqual({ confined: true, overlay: false });
    const { output, code } = await run(
      `cat shown .env ${home}/.ssh/id ${home}/state/journal; env; echo x > legato.yaml; touch made ${home}/planted; exit 3`,
    );
    expect(output).toMatch(/^shown\n[\s\S]*PLAIN=it's kept/);
    expect(output).not.toContain(MARKER);
    expect([code, fs.existsSync(join(home, "planted"))]).toEqual([3, false]);
    const after = { ".env": MARKER, "legato.yaml": "mine", shown: "shown\n", made: "" };
    expect(contentsOf(root)).toEqual(after);

    const [sleep, cancel] = [markedSleep(), new AbortController()];
    const running = run(sleep.command, cancel.signal);
    await eventually(sleep.count).toBe(1);
    cancel.abort();
    expect((await running).stopped).toContain("cancelled");
    await eventually(sleep.count).toBe(0);
  });

  test("a launcher that fails at start-up is diagnosed", async () => {
    const program = join(tempFolder({ "cli.js": "console.error('no profile'); process.exit(1)" }), "cli.js");
    await expect(open(program)).rejects.toThrow(/sandbox-runtime failed at start-up \(no profile\)/);
  });
});
