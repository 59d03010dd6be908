import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { tempFolder } from "../workspace/folders.ts";
import { systemPath } from "./shell.ts";

const NOBODY = 65534;
const project = join(import.meta.dirname, "../..");
const suites = ["confinement", "git", "processes", "transactions"].map((name) => `test/sandbox/${name}.test.ts`);
const essential =
  "nothing private|hidden files can|listed hosts|git init|timeout kills|limit on|returned and not applied|nobody can read|npm installs";

// An ordinary user has already run these suites as themselves.
if (process.getuid?.() === 0) {
  describeBubblewrap("as an ordinary user", () => {
    test("the essential sandbox tests pass as nobody", { timeout: 300_000 }, ({ skip }) => {
      const home = tempFolder();
      fs.chownSync(home, NOBODY, NOBODY);
      const how = {
        uid: NOBODY,
        gid: NOBODY,
        cwd: project,
        env: { PATH: systemPath, HOME: home, TMPDIR: home, NO_COLOR: "1", CI: "true" },
      };
      const vitest = join(project, "node_modules/vitest/vitest.mjs");
      skip(
        spawnSync(process.execPath, [vitest, "--version"], how).status !== 0,
        "nobody cannot read Node or this project.",
      );

      const options = [
        "--configLoader=runner",
        "--no-cache",
        "--no-isolate",
        "--maxWorkers=1",
        "--reporter=dot",
        "-t",
        essential,
      ];
      const { status, stdout, stderr } = spawnSync(process.execPath, [vitest, "run", ...options, ...suites], how);
      expect(status, `${stdout}${stderr}`).toBe(0);
      expect(String(stdout)).toMatch(/Tests +13 passed/);
    });
  });
}
