import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { median, withRange } from "../figures.mjs";
import { CLI, checkStatus, withLegato } from "../legato.mjs";
import { asTag, smallFiles } from "../script.mjs";

const RELEASE = "249af26";
const ROUNDS = 100;
const CALLS_IN_A_ROUND = 100;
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

/** Has one build write the session into a store of its own. Gives `work` a timer for each command. */
function withSession(cli, work) {
  const files = smallFiles(ROUNDS * CALLS_IN_A_ROUND);
  let askedAt;
  const replies = (_request, round) => {
    if (round < ROUNDS) return files.slice(round * CALLS_IN_A_ROUND, (round + 1) * CALLS_IN_A_ROUND).map(asTag);
    askedAt = performance.now();
    return "Done.";
  };

  async function measureIn({ workspace, home, provider, run, legato }) {
    const stopped = await run("Write the files.", ["--max-rounds", String(ROUNDS)]);
    checkStatus(stopped, "over-budget");
    const { session } = stopped.last;
    cpSync(home, `${home}.stopped`, { recursive: true });

    function show() {
      const startedAt = performance.now();
      const how = { cwd: workspace, env: { HOME: home, LEGATO_HOME: home }, encoding: "utf8" };
      const { stdout, stderr } = spawnSync(process.execPath, [cli, "show", session], how);
      if (!["10,000 calls", "c10000 write_file"].every((text) => stdout.includes(text)))
        throw new Error(`legato show did not show the session. ${stderr}`);
      return performance.now() - startedAt;
    }
    async function resume() {
      rmSync(home, { recursive: true });
      cpSync(`${home}.stopped`, home, { recursive: true });
      const result = await legato(["resume", session, "--max-rounds", String(ROUNDS + 1)]);
      checkStatus(result);
      const { raw } = provider.requests.at(-1);
      if (askedAt < result.startedAt || ![files[0], files.at(-1)].every(({ path }) => raw.includes(path)))
        throw new Error("The resume did not send the session's history.");
      return askedAt - result.startedAt;
    }
    return work({ "`legato show`": show, "`legato resume`, until its first request": resume });
  }
  // Counting tokens is the provider's work, and would delay the moment at which it notes the request.
  return withLegato({ replies, countTokens: () => 1, chunkSize: 1024 }, measureIn, cli);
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
