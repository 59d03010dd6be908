import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { median, repeat, withRange } from "../figures.mjs";
import { CLI, checkStatus, library, startScriptedProvider } from "../legato.mjs";
import { asTag, prose } from "../script.mjs";

const CALLS_IN_A_ROUND = 50;
/** Rounds in each session: 180 sessions of 500 calls, and one of 10,000. */
const SESSIONS = [...Array(90).fill(10), 200, ...Array(90).fill(10)];
const [USUAL, LONG] = [100, 90];
const TARGET_MS = 1000;
const PRICE = { input: 3, output: 15, cacheRead: 0.3 };

export const title = "Reports on a store of 100,000 calls";

export async function measure() {
  const { home, workspace } = await builtStore();
  const legato = (args) => {
    const startedAt = performance.now();
    const how = { cwd: workspace, env: { HOME: home, LEGATO_HOME: home }, encoding: "utf8", maxBuffer: 2 ** 28 };
    const { status, stdout, stderr } = spawnSync(process.execPath, ["--import", REPORT_CPU, CLI, ...args], how);
    if (status !== 0) throw new Error(`legato ${args.join(" ")} ended with ${status}: ${stderr}`);
    return { stdout, ms: performance.now() - startedAt, cpuMs: Number(stderr.trim().split("\n").at(-1)) };
  };
  const questions = [
    ["show, 500 calls", ["show", `s${USUAL}`], "500 calls"],
    ["show --html, 500 calls", ["show", `s${USUAL}`, "--html", "-"], 'id="c500"'],
    ["show, 10,000 calls", ["show", `s${LONG}`], "10,000 calls"],
    ["show --json, 10,000 calls", ["show", `s${LONG}`, "--json"], '"c10000"'],
    ["blame a file of the newest session", ["blame", `s${SESSIONS.length - 1}/0/7.txt`], "Created by c8 "],
    ["blame a file of the oldest session", ["blame", "s0/0/7.txt"], "Created by c8 "],
    ["blame a file of the 10,000-call session", ["blame", `s${LONG}/0/7.txt`], "Created by c8 "],
    ["blame a line, back through 181 versions", ["blame", "log.txt:1"], "s0 · run 1"],
    ...["session", "day", "model", "user"].map((by) => [`usage --by ${by}`, ["usage", "--by", by], " 2,000 "]),
    ["usage --by tool", ["usage", "--by", "tool"], " 100,000 "],
  ];

  const rows = [];
  for (const [name, args, expected] of questions) {
    const cpuTimes = [];
    const times = await repeat(() => {
      const { stdout, ms, cpuMs } = legato(args);
      if (!stdout.includes(expected)) throw new Error(`legato ${args.join(" ")} did not say "${expected}".`);
      cpuTimes.push(cpuMs);
      return ms;
    });
    rows.push({
      Command: name,
      "Time, ms": withRange(times),
      "Processor time, ms": median(cpuTimes.sort((a, b) => a - b)),
      "Under a second": median(times) < TARGET_MS ? "yes" : "no",
    });
  }
  return rows;
}

const REPORT_CPU = `data:text/javascript,${encodeURIComponent(`process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  console.error((user + system) / 1000);
})`)}`;

/** It takes minutes to build, so it is kept until its recipe changes or its folder is deleted. */
async function builtStore() {
  const recipe = createHash("sha256").update(`${SESSIONS} ${build} ${replyFor}`).digest("hex").slice(0, 8);
  const root = join(tmpdir(), `legato-bench-reports-${userInfo().username}-${recipe}`);
  const [home, workspace, finished] = ["home", "workspace", "finished"].map((name) => join(root, name));
  if (!existsSync(finished)) {
    console.error(`Building the store in ${root}, which is kept for next time.`);
    rmSync(root, { recursive: true, force: true });
    mkdirSync(workspace, { recursive: true });
    await build(home, workspace);
    writeFileSync(finished, "");
  }
  return { home, workspace };
}

/** Every session works in the one workspace, which is the worst case for blame. */
async function build(home, workspace) {
  for (const [number, rounds] of SESSIONS.entries()) {
    const replies = (_request, round) => replyFor(number, round, rounds);
    const provider = await startScriptedProvider({ replies, countTokens: () => 1000, chunkSize: 4096 });
    const model = provider.model(["chat", "anthropic"][number % 2]);
    const runtime = library.createRuntime({
      ...{ model, workspace, policy: { mode: "edit" }, env: { LEGATO_HOME: home } },
      prices: { [model.id]: PRICE },
    });
    const run = runtime.run("Write the files.", { session: `s${number}`, principal: { user: `user${number % 7}` } });
    checkStatus({ last: await run.result });
    await Promise.all([runtime.close(), provider.close()]);
  }
  const logged = readFileSync(join(workspace, "log.txt"), "utf8").trimEnd().split("\n").length;
  if (logged !== SESSIONS.length) throw new Error(`Only ${logged} sessions reached their last call.`);
}

/** Each round writes ten files and appends to them. A session's last call appends to a log that all of them share. */
function replyFor(number, round, rounds) {
  const append = (path, content) => `<act:append_file path="${path}">\n${content}</act:append_file>\n`;
  const tags = Array.from({ length: CALLS_IN_A_ROUND }, (_, index) => {
    const content = prose(100, 1 + number * 10_000 + round * CALLS_IN_A_ROUND + index);
    const path = `s${number}/${round}/${index < 10 ? index : index % 5}.txt`;
    return index < 10 ? asTag({ path, content }) : append(path, content);
  });
  return round < rounds - 1 ? tags : [...tags.slice(0, -1), append("log.txt", `Session ${number}\n`), "Done."];
}
