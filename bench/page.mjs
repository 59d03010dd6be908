// Rewrites what stands between markers in docs/benchmarks.md and its chart.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { emptyChart, panel } from "./chart.mjs";

const PAGE = new URL("../docs/benchmarks.md", import.meta.url);
const CHART = new URL("../docs/benchmarks.svg", import.meta.url);

export function writeSection(name, markdown) {
  writeFileSync(PAGE, replace(readFileSync(PAGE, "utf8"), name, `\n${markdown}\n`));
}

export function writePanel(name, figures) {
  writeFileSync(CHART, replace(existsSync(CHART) ? readFileSync(CHART, "utf8") : emptyChart(), name, panel(figures)));
}

function replace(text, name, content) {
  const [opening, closing] = [`<!-- ${name} -->`, `<!-- /${name} -->`];
  const [from, to] = [text.indexOf(opening), text.indexOf(closing)];
  if (from < 0 || to < from) throw new Error(`There is no place for ${name}. Add ${opening} and ${closing}.`);
  return `${text.slice(0, from)}${opening}\n${content}\n${text.slice(to)}`;
}
