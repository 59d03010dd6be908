import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { tempFolder } from "../workspace/folders.ts";
import { shellOn, systemPath } from "./shell.ts";

function withLauncher(script: string, version = "0.12.0") {
  const folder = tempFolder();
  const text = `#!/bin/bash\necho >> ${folder}/calls\n[ "$1" = --version ] && { echo bubblewrap ${version}; exit; }\n${script}\n`;
  fs.writeFileSync(join(folder, "bwrap"), text, { mode: 0o755 });
  return { ...shellOn({}, { env: { PATH: `${folder}:${systemPath}` } }), folder };
}

const realLauncher = () =>
  execFileSync("/bin/sh", ["-c", "command -v bwrap"], { env: { PATH: process.env.PATH } })
    .toString()
    .trim();

test.runIf(process.platform === "linux").each([
  ["is too old", "", "0.8.0", /0\.8\.0 is too old.*Install 0\.12/],
  [
    "may not make namespaces",
    "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    undefined,
    /restricts the user namespaces.*AppArmor/,
  ],
  [
    "fails at start-up",
    "echo 'libcap is broken' >&2; exit 127",
    undefined,
    /bwrap failed at start-up \(libcap is broken\)\. Repair/,
  ],
  ["succeeds without running anything", "exit 0", undefined, /failed at start-up \(exit status 0\)/],
])("a launcher that %s gets one diagnosis with its remedy", async (_, script, version, cause) => {
  const confinement = await withLauncher(script, version).sandbox.confinement();
  expect(confinement).toEqual({ confined: false, chose: false, why: expect.stringMatching(cause) });
  expect(confinement.why).toMatch(/^[^\n]*--sandbox none[^\n]*$/);
});

test.runIf(process.platform === "linux")(
  "a launcher in the workspace is never run, and a missing one is named",
  async () => {
    const shell = shellOn({ "bin/bwrap": "#!/bin/sh\n: > ran\n" }, { env: { PATH: "bin" } });
    fs.chmodSync(join(shell.root, "bin/bwrap"), 0o755);
    expect(await shell.sandbox.confinement()).toMatchObject({
      confined: false,
      why: expect.stringMatching(/not installed.*apt-get/),
    });
    expect(await shell.tool("run_command").isContained({ command: "true" })).toBe(false);
  },
);

test("turning the sandbox off is a choice, and says what it gives up", async () => {
  const { sandbox } = shellOn({}, { kind: "none" });
  expect(await sandbox.confinement()).toEqual({
    confined: false,
    chose: true,
    why: expect.stringContaining("hidden files"),
  });
});

describeBubblewrap("a launcher that works in part", () => {
  test("one that breaks later fails the call as itself, and the command does not run unconfined", async () => {
    const shell = withLauncher(
      `[ -e "\${0%/*}/broken" ] && { echo 'out of mounts' >&2; exit 1; }; exec ${realLauncher()} "$@"`,
    );
    expect(fs.readdirSync(shell.folder)).toEqual(["bwrap"]);
    expect(await shell.output("exit 1")).toBe("[No output.]\n[Exit code 1.]");
    fs.writeFileSync(join(shell.folder, "broken"), "");
    const { outcome, output } = await shell.run("touch made");
    expect([outcome, shell.contents()]).toEqual(["failed", {}]);
    expect(output).toMatch(/^The command could not be started: The sandbox launcher .* \(out of mounts\)/);
  });

  test("where overlays fail, every command is confined, direct, and says so", async () => {
    const shell = withLauncher(
      `mapfile -td '' options <&5; [[ " \${options[*]} " == *" --overlay "* ]] && exit 1
       exec ${realLauncher()} "$@" 5< <(printf '%s\\0' "\${options[@]}")`,
    );
    expect(await shell.sandbox.confinement()).toEqual({ confined: true, overlay: false });
    const tool = shell.tool("run_command");
    expect(tool.effects(await tool.validate({ command: "true" }))).toEqual([
      { kind: "command", command: "true", direct: true },
    ]);
    expect(await shell.output(`touch made; ls ${shell.home}/.gitconfig`)).toMatch(
      /No such file[\s\S]*rollback will not cover/,
    );
    expect(shell.has("made")).toBe(true);
  });
});
