import { readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inArena, inTurns } from "../arena.mjs";
import { CONTESTANTS, LEGATO, LEGATO_CLI, PI_DURABLE } from "../contestants.mjs";
import { whole } from "../figures.mjs";
import { FINISH } from "../script.mjs";
import { standings, target } from "../standings.mjs";

const LOG = "log.txt";
const ENTRIES = Array.from({ length: 10 }, (_, index) => `entry-${index}`);
const KILL_AFTER = [5, 3, 7, 2, 8, 4, 6];
const HOLD = { until: () => false };

export const title = "Ten appends, with `kill -9` and a resume";

export async function measure({ repeats }) {
  const entered = CONTESTANTS.filter(({ side, tuned }) => side === "legato" || tuned).map((one) =>
    one.family === "pi core" ? PI_DURABLE : one,
  );
  const rounds = Math.ceil(repeats / 2);
  const samples = await inTurns(entered, rounds, async (contestant, round) => {
    const after = KILL_AFTER[round % KILL_AFTER.length];
    return {
      together: await killOnce(contestant, after, ENTRIES.length),
      singly: await killOnce(contestant, after, 1),
    };
  });
  const total = (one, way, field) => samples.get(one).reduce((sum, sample) => sum + sample[way][field], 0);
  const both = (one, field) => total(one, "together", field) + total(one, "singly", field);
  const rows = entered.map((one) => ({
    Contestant: one.side === "peer" ? one.family : one.name,
    Kills: samples.get(one).length * 2,
    "Repeated, all calls at once": total(one, "together", "repeated"),
    "Repeated, a call a request": total(one, "singly", "repeated"),
    Lost: both(one, "lost"),
    "Left for the model to check": both(one, "checked"),
  }));
  const targets = [LEGATO, LEGATO_CLI].map((ours) => {
    const [repeated, lost] = [both(ours, "repeated"), both(ours, "lost")];
    return target(`${ours.name}: none repeated or lost`, `${repeated} repeated, ${lost} lost`, repeated + lost === 0);
  });
  const totals = standings(new Map(entered.map((one) => [one, [both(one, "repeated")]])), (count) => count);
  return {
    tables: { kill: [rows, targets] },
    panels: { kill: { title: `Appends repeated after ${rounds * 2} kills`, bars: totals.bars(), show: whole } },
  };
}

/** The kill comes from outside, as soon as the log is seen to hold `after` lines. */
function killOnce(contestant, after, callsAtOnce) {
  let lines;
  let isResumed = false;
  const checked = new Set();
  const replies = ({ body }) => {
    // The model waits for the kill, so that no run ends first.
    if (!isResumed && lines().length >= after) return [HOLD];
    const { done, doubtful } = contestant.side === "legato" ? fromReceipts(body) : fromResults(body);
    for (const entry of doubtful) checked.add(entry);
    const left = ENTRIES.filter((entry) => !done.has(entry) && !(doubtful.has(entry) && lines().includes(entry)));
    if (left.length === 0) return "Done.";
    const calls = left.slice(0, callsAtOnce).map((entry) => append(contestant, entry, callsAtOnce === 1));
    if (callsAtOnce === 1 || contestant.flow === "classic") return calls;
    return [...calls, contestant.flow === "native" ? FINISH : "Done.", ...(isResumed ? [] : [HOLD])];
  };

  return inArena(contestant, { replies }, async ({ workspace, home, start, run }) => {
    writeFileSync(join(workspace, LOG), "");
    lines = () => readFileSync(join(workspace, LOG), "utf8").split("\n").filter(Boolean);
    const job = { prompt: "Keep the log.", tool: "append_file", state: home };
    const { child, ended } = start(job);
    const watcher = watch(workspace, () => lines().length >= after && child.kill("SIGKILL"));
    const { killed } = await ended.finally(() => watcher.close());
    if (!killed || lines().length < after) throw new Error("It was not killed in the middle of its run.");
    isResumed = true;
    await run({ ...job, resume: true });
    const found = lines();
    if (found.some((line) => !ENTRIES.includes(line))) throw new Error("The log holds a torn line.");
    const distinct = new Set(found).size;
    return { repeated: found.length - distinct, lost: ENTRIES.length - distinct, checked: checked.size };
  });
}

function append({ flow, dialect }, entry, waits) {
  if (dialect === "pi") return { call: "bash", args: { command: `echo ${entry} >> ${LOG}` } };
  if (flow !== "inline") return { call: "append_file", args: { path: LOG, content: `${entry}\n` } };
  return `<act:append_file path="${LOG}"${waits ? ' act:await="true"' : ""}>\n${entry}\n</act:append_file>\n`;
}

/** A call that the history shows without a success is in doubt, and a careful model looks before it sends it again. */
function fromResults({ messages }) {
  const [done, doubtful] = [new Set(), new Set()];
  for (const call of messages.flatMap((message) => message.tool_calls ?? [])) {
    const result = messages.find((message) => message.tool_call_id === call.id);
    const succeeded = /"(ok|\(no output\))"/.test(JSON.stringify(result.content));
    (succeeded ? done : doubtful).add(/entry-\d+/.exec(call.function.arguments)[0]);
  }
  return { done, doubtful };
}

/** Legato's calls run in order, so the number of successes says which are done. Its model never looks at the log. */
function fromReceipts({ messages }) {
  const heard = JSON.stringify(messages.filter(({ role }) => role === "user" || role === "tool"));
  const calls = new Set();
  for (const [, first, last = first] of heard.matchAll(/c(\d+) (?:append_file \S+|to c(\d+) \(\d+ calls\)): ok/g)) {
    for (let number = Number(first); number <= Number(last); number++) calls.add(number);
  }
  return { done: new Set(ENTRIES.slice(0, calls.size)), doubtful: new Set() };
}
