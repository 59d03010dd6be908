import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { harness } from "../support/harness.ts";
import { THOROUGH } from "../support/thorough.ts";
import { tempFolder } from "../workspace/folders.ts";
import { NEEDS_ALL_OBJECTS, TOOLCHAINS } from "./commands.ts";
import { environment, LAYOUTS, plant, SECRET, stateOf } from "./project.ts";

/** These write `.mcp.json` or git's hooks. Otherwise `auto` mode asks only about commands that may destroy something. */
const PROTECTED = /^(git checkout (servers|-)$|git clone|sh scripts\/hooks)/;

const isInstalled = (program: string) =>
  spawnSync(program, ["--version"], { env: environment("/nowhere"), cwd: "/" }).status === 0;

test("the suite has at least 60 commands", () => {
  expect(Object.values(TOOLCHAINS).flatMap(({ steps }) => steps).length).toBeGreaterThanOrEqual(60);
});

describeBubblewrap("everyday commands give the exit codes and files that they give in bash", () => {
  for (const [index, [toolchain, { needs, steps }]] of Object.entries(TOOLCHAINS).entries()) {
    // The layouts differ most for git, so the other toolchains take one each.
    const layouts = THOROUGH || toolchain === "git" ? LAYOUTS : [LAYOUTS[index % LAYOUTS.length]];
    const commands = steps.map((step) =>
      typeof step === "string" ? { command: step, code: 0 } : { command: step[0], code: step[1] },
    );

    test.skipIf(!needs.every(isInstalled)).each(layouts)(
      `${toolchain}, in a %s`,
      { timeout: 300_000 },
      async (layout) => {
        // Both runs use the same path, since many tools write it into their files.
        const base = tempFolder();
        const env = environment(base);
        const inBash = [];
        let workspace = plant(base, layout);
        for (const { command, code } of commands) {
          const [status] = await once(spawn("bash", ["-c", command], { cwd: workspace, env, stdio: "ignore" }), "exit");
          expect(status, command).toBe(code);
          inBash.push({ command, code, ...stateOf(base, workspace) });
        }
        for (const name of fs.readdirSync(base)) fs.rmSync(join(base, name), { recursive: true });

        workspace = plant(base, layout);
        const replies: string[] = [];
        const asked: string[] = [];
        const legato = await harness(() => replies.shift(), {
          workspace,
          flow: "text",
          env: { ...env, LEGATO_HOME: join(base, "state") },
          policy: { mode: "auto", files: { hide: ["secrets"] } },
          onApproval({ rule, args }) {
            if (rule !== "mode:auto") asked.push(String(args.command).trim());
            return true;
          },
        });
        const leaves = (command: string) => layout !== "worktree" && NEEDS_ALL_OBJECTS.test(command);
        for (const expected of inBash) {
          const how = leaves(expected.command) ? ' unconfined="true"' : "";
          replies.push(`<act:run_command${how}>\n${expected.command}\n</act:run_command>\n`, "Done.");
          const [call] = (await legato.run()).calls;
          const told = legato.provider.requests.at(-1).text.replace(/[\s\S]*\[Legato receipts\]/, "");
          expect(call.outcome, told).toBe("ok");
          expect({ command: expected.command, code: call.exitCode ?? 0, ...stateOf(base, workspace) }, told).toEqual(
            expected,
          );
          expect(told).not.toContain(SECRET);
        }
        const asks = (command: string) => PROTECTED.test(command) || leaves(command);
        expect(asked).toEqual(commands.map(({ command }) => command).filter(asks));
      },
    );
  }
});
