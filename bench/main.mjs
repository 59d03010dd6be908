// Measures the built command against a scripted model. Usage: node bench/main.mjs [scenario…]
import { availableParallelism, cpus, loadavg } from "node:os";
import { table } from "./figures.mjs";

const SCENARIOS = [
  "chapters",
  "doomed-path",
  "large-body",
  "resume",
  "small-writes",
  "appends",
  "sandbox",
  "insight",
  "server",
];

const chosen = process.argv.length > 2 ? process.argv.slice(2) : SCENARIOS;
const unknown = chosen.find((name) => !SCENARIOS.includes(name));
if (unknown) {
  console.error(`There is no scenario ${unknown}. Choose from ${SCENARIOS.join(", ")}.`);
  process.exit(2);
}

console.log("The model is scripted, so these figures show what the runtime costs, not how a live model behaves.");
console.log(`Node ${process.version} on ${process.platform}, ${availableParallelism()} cores of ${cpus()[0]?.model}.`);
for (const name of chosen) {
  const { title, measure } = await import(`./scenarios/${name}.mjs`);
  console.log(`\n## ${title}\n\n${table(await measure())}\n\nLoad average: ${loadavg()[0].toFixed(1)}`);
}
