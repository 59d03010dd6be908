import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { median, withRange } from "../figures.mjs";
import { CLI } from "../legato.mjs";
import { withStoppedSession } from "../stopped-session.mjs";

const RELEASE = "249af26";
const TARGET_RATIO = 0.5;

export const title = "Resuming and showing a 10,000-call session, against the released build";

export function measure({ repeats }) {
  return withSession(releasedCli(), (released) =>
    withSession(CLI, async (current) => {
      const rows = [];
      for (const command of Object.keys(current)) {
        const [before, now] = [[], []];
        // In turns, so that a change in the machine's load falls on both.
        while (now.length < repeats) {
          before.push(await released[command]());
          now.push(await current[command]());
        }
        for (const times of [before, now]) times.sort((a, b) => a - b);
        const ratio = median(now) / median(before);
        rows.push({
          Command: command,
          "Released, ms": withRange(before),
          "Now, ms": withRange(now),
          Ratio: ratio.toFixed(2),
          "At most half": ratio <= TARGET_RATIO ? "yes" : "no",
        });
      }
      return rows;
    }),
  );
}

/** Gives `work` a timer for each command, on a session that this build wrote. */
function withSession(cli, work) {
  return withStoppedSession(({ workspace, home, session, timeResume }) => {
    function show() {
      const startedAt = performance.now();
      const how = { cwd: workspace, env: { HOME: home, LEGATO_HOME: home }, encoding: "utf8" };
      const { stdout, stderr } = spawnSync(process.execPath, [cli, "show", session], how);
      if (!["10,000 calls", "c10000 write_file"].every((text) => stdout.includes(text)))
        throw new Error(`legato show did not show the session. ${stderr}`);
      return performance.now() - startedAt;
    }
    return work({ "`legato show`": show, "`legato resume`, until its first request": timeResume });
  }, cli);
}

/** Builds the release from git's history, with this checkout's packages, and keeps it for next time. */
function releasedCli() {
  const repository = fileURLToPath(new URL("../..", import.meta.url));
  const folder = join(tmpdir(), `legato-bench-${userInfo().username}-${RELEASE}`);
  const [finished, packages] = [join(folder, "finished"), join(folder, "node_modules")];
  if (!existsSync(finished)) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder);
    const input = execFileSync("git", ["archive", RELEASE], { cwd: repository, maxBuffer: 2 ** 28 });
    execFileSync("tar", ["-x"], { cwd: folder, input });
  }
  rmSync(packages, { force: true });
  symlinkSync(join(repository, "node_modules"), packages);
  if (!existsSync(finished)) execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: folder });
  writeFileSync(finished, "");
  return join(folder, "dist", "cli.js");
}
