import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { median, tenths, withRange } from "../figures.mjs";
import { CLI, NODE_FLAGS, startScriptedProvider } from "../legato.mjs";
import { writeProject } from "../packages.mjs";

const PROJECT = { packages: 300, files: 100 };
const PATH = `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`;
const JOBS = [
  { name: "`npm install`", command: "npm install --offline --no-audit --no-fund --no-update-notifier", most: 2 },
  {
    name: "`tar x`",
    command:
      'for f in vendor/*.tgz; do d=node_modules/$(basename "$f"); mkdir -p "$d" && tar xzf "$f" -C "$d" || exit; done',
  },
];
const run = promisify(execFile);

export const title = "Installing 30,000 files from 300 local tarballs, and taking that back";

/** Bash and Legato take turns, so that a busy machine slows them alike. Each turn has a new copy, home and store. */
export async function measure({ repeats }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "legato-bench-")));
  try {
    const project = join(root, "project");
    writeProject(project, PROJECT);
    await run("git", ["init", "-q"], { cwd: project, env: { PATH } });
    const rows = [];
    for (const { name, command, most } of JOBS) {
      const turns = [];
      while (turns.length < repeats) {
        const bash = await inCopyOf(project, (place) => inBash(place, command));
        const legato = await inCopyOf(project, (place) => throughLegato(place, command));
        if (bash.tree !== legato.tree) throw new Error(`${name} left different trees.`);
        turns.push({ bash, legato });
      }
      rows.push(rowOf(name, turns, "install", most));
      if (most) rows.push(rowOf("`rm -r` against `legato rollback`", turns, "removal"));
    }
    return rows;
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}

function rowOf(name, turns, step, most) {
  const samples = (who, clock) => turns.map((turn) => turn[who][step][clock]).sort((a, b) => a - b);
  const ratio = median(samples("legato", "wall")) / median(samples("bash", "wall"));
  return {
    Job: name,
    "Bash, s": withRange(samples("bash", "wall"), tenths),
    "Legato, s": withRange(samples("legato", "wall"), tenths),
    Ratio: ratio.toFixed(2),
    "Bash, processor s": tenths(median(samples("bash", "processor"))),
    "Legato, processor s": tenths(median(samples("legato", "processor"))),
    Target: most ? `at most ${most}` : "",
    Holds: most ? (ratio <= most ? "yes" : "no") : "",
  };
}

async function inCopyOf(project, work) {
  const root = join(dirname(project), "turn");
  const [cwd, home] = [join(root, "project"), join(root, "home")];
  cpSync(project, cwd, { recursive: true });
  mkdirSync(home);
  try {
    return await work({ cwd, env: { PATH, HOME: home, LEGATO_HOME: join(home, "state") } });
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}

async function inBash(place, command) {
  const install = await timed(place, "bash", "-c", command);
  const tree = treeOf(place.cwd);
  return { install, tree, removal: await timed(place, "rm", "-rf", "node_modules", "package-lock.json") };
}

/** The whole command is timed: its start, two scripted requests, the journal, and flushing every file to disk. */
async function throughLegato(place, command) {
  const provider = await startScriptedProvider({
    replies: [[{ call: "run_command", args: { command } }], "Finished."],
  });
  const legato = (...args) => timed(place, process.execPath, ...NODE_FLAGS, CLI, ...args, "--json");
  try {
    const before = treeOf(place.cwd);
    const model = ["-m", "compatible/scripted", "--base-url", provider.url];
    const install = await legato("run", ...model, "--mode", "auto", "Install it.");
    const tree = treeOf(place.cwd);
    const removal = await legato("rollback", JSON.parse(install.stdout.trimEnd().split("\n").at(-1)).session);
    if (treeOf(place.cwd) !== before) throw new Error("The rollback did not restore the project.");
    return { install, tree, removal };
  } finally {
    await provider.close();
  }
}

/** Seconds on the clock, and of processor time in a program and all its children. Earlier writes are flushed first. */
async function timed(place, ...words) {
  const script = 'sync; TIMEFORMAT="%R %U %S"; time "$@"';
  const { stdout, stderr } = await run("bash", ["-c", script, "bash", ...words], { ...place, maxBuffer: 2 ** 28 });
  const [wall, user, system] = stderr.trimEnd().split("\n").at(-1).split(" ").map(Number);
  return { wall, processor: user + system, stdout };
}

/** A hash of every path, with its mode and contents. */
function treeOf(folder) {
  const hash = createHash("sha256");
  for (const path of readdirSync(folder, { recursive: true }).sort()) {
    const stat = lstatSync(join(folder, path));
    hash.update(`${path}\0${stat.mode}\0`).update(stat.isFile() ? readFileSync(join(folder, path)) : "");
  }
  return hash.digest("hex");
}
