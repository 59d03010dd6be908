// Kills the built command with SIGKILL at random moments of append-heavy runs, resumes it, and checks every byte.
// Usage: node scripts/crash.mjs [kills] [seed]
import { randomInt } from "node:crypto";
import { fileURLToPath } from "node:url";
import { killRepeatedly } from "../test/recovery/kills/trials.mjs";

const cli = process.env.LEGATO_TEST_CLI ?? fileURLToPath(new URL("../dist/cli.js", import.meta.url));
const [kills = 200, seed = randomInt(2 ** 31), ...extra] = process.argv.slice(2).map(Number);
if (!Number.isSafeInteger(kills) || kills < 1 || !Number.isSafeInteger(seed) || extra.length > 0) {
  console.error("Usage: npm run crash -- [kills] [seed], both whole numbers. The default is 200 kills.");
  process.exit(2);
}

console.log(`${kills} kills, seed ${seed}. The model is scripted.`);
const showProgress = (report) => process.stderr.isTTY && process.stderr.write(`${report.kills.length} kills\r`);
const report = await killRepeatedly({ cli, kills, seed, onTask: showProgress });

const count = (test) => report.kills.filter(test).length;
const rows = [
  [report.kills.length, `kills of a live process, in ${report.tasks} tasks`],
  [count((kill) => kill.command === "resume"), "  during resume"],
  [count((kill) => kill.midRun), "  mid-run: the journal had a start and no end"],
  [count((kill) => kill.betweenIntentAndOutcome), "  between a call's intent and its outcome"],
  [count((kill) => kill.landedUnrecorded), "  with an append on disk whose outcome was not yet stored"],
  [count((kill) => kill.leftTemporaryFile), "  with a temporary file on disk"],
  [report.faults.repeated, "repeated writes"],
  [report.faults.lost, "lost writes"],
  [report.faults.torn, "torn writes"],
  [report.faults.wrongFiles, "files that differ in any byte"],
  [report.faults.stray, "stray files after the last resume"],
  [report.failures.length, "tasks that failed"],
];
for (const [figure, label] of rows) console.log(`${String(figure).padStart(5)}  ${label}`);
for (const failure of report.failures) console.error(`Kept for inspection: ${JSON.stringify(failure)}`);
process.exitCode = report.failures.length > 0 ? 1 : 0;
