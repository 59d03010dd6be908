// Measures the built package, and its peers, against a scripted model.
import { spawnSync } from "node:child_process";
import { availableParallelism, cpus, loadavg, totalmem, type } from "node:os";
import { parseArgs } from "node:util";
import { table } from "./figures.mjs";
import { writePanel, writeSection } from "./page.mjs";
import { installPeers, isNewEnough, otherNode, PEERS_NODE } from "./peers.mjs";

const SIDE_BY_SIDE = [
  "chapters",
  "bug-fix",
  "doomed-path",
  "latency",
  "large-body",
  "small-writes",
  "start",
  "prompt",
  "kill",
];
const ALONE = [
  "sessions",
  "resume",
  "released",
  "long-session",
  "appends",
  "governing",
  "sandbox",
  "install",
  "large-jobs",
  "reports",
  "server",
  "takeover",
  "readers",
  "endless",
];
const USAGE = `Usage: npm run bench -- [--write] [--repeats n] [scenario…]
By default: ${SIDE_BY_SIDE.join(", ")}. Only when named: ${ALONE.join(", ")}.`;

function refuse(message) {
  console.error(message);
  process.exit(2);
}

function readArguments() {
  try {
    const options = { write: { type: "boolean" }, repeats: { type: "string", default: "3" } };
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    const unknown = positionals.find((name) => ![...SIDE_BY_SIDE, ...ALONE].includes(name));
    if (unknown) throw new Error(`There is no scenario ${unknown}.`);
    if (!/^[1-9]\d?$/.test(values.repeats)) throw new Error("--repeats takes a number from 1 to 99.");
    return { ...values, repeats: Number(values.repeats), chosen: positionals.length > 0 ? positionals : SIDE_BY_SIDE };
  } catch (error) {
    return refuse(`${error.message}\n${USAGE}`);
  }
}

const { write, repeats, chosen } = readArguments();
const hasPeers = chosen.some((name) => SIDE_BY_SIDE.includes(name));
if (!isNewEnough(process.version)) {
  const node = otherNode();
  if (node) process.exit(spawnSync(node, process.argv.slice(1), { stdio: "inherit" }).status ?? 1);
  if (hasPeers) {
    refuse(
      `The peers run on Node ${PEERS_NODE}, and this is ${process.version}. Set LEGATO_BENCH_NODE to such a Node, ` +
        `or run: npx -p node@${PEERS_NODE} -c "npm run bench"`,
    );
  }
}
if (hasPeers || chosen.includes("sandbox")) installPeers();

const processor = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
const hardware = `Hardware: ${processor}, with ${Math.round(totalmem() / 2 ** 30)} GB of memory, on ${type()}.`;
console.log(`The model is scripted. No figure comes from a live one.\n${hardware}`);

const verdicts = [];
for (const name of chosen) {
  const { title, measure } = await import(`./scenarios/${name}.mjs`);
  const startedAt = performance.now();
  const result = await measure({ repeats });
  const { tables, panels } = Array.isArray(result) ? { tables: { [name]: [result] }, panels: {} } : result;
  const day = new Date().toISOString().slice(0, 10);
  const taken = `Taken on ${day} with Node ${process.versions.node}, at a load average of ${loadavg()[0].toFixed(1)}.`;
  console.log(`\n## ${title} (${Math.round((performance.now() - startedAt) / 1000)} s)`);
  for (const [section, list] of Object.entries(tables)) {
    const markdown = [...list.map(table), taken].join("\n\n");
    console.log(`\n${markdown}`);
    if (write) writeSection(section, markdown);
    verdicts.push(...list.flat().flatMap((row) => row.Holds || []));
  }
  if (!write) continue;
  writeSection("hardware", hardware);
  for (const [slot, figures] of Object.entries(panels)) writePanel(slot, figures);
}
if (verdicts.length > 0)
  console.log(`\n${verdicts.filter((holds) => holds === "yes").length} of ${verdicts.length} targets hold.`);
