import { unicodeEscape } from "../core/text.ts";
import type { Report } from "./report.ts";
import { groupsOf, type Result, type Trial } from "./results.ts";
import { sumOf } from "./statistics.ts";

const ELEMENTS = { failed: "failure", error: "error", skipped: "skipped" };

/** One test for each case on each model and flow, since `passRate` judges its repeats together. */
export function junitOf({ suite, results }: Report): string {
  const groups = groupsOf(results, ({ model, flow }) => `${flow} ${model}`).flatMap((own) => {
    const name = `${suite} ${own[0].model} ${own[0].flow}`;
    return [
      `  <testsuite${attributes({ name, ...totalsOf(own) })}>`,
      ...own.map((result) => testCase(result, name)),
      "  </testsuite>",
    ];
  });
  const opening = `<testsuites${attributes({ name: suite, ...totalsOf(results) })}>`;
  return ['<?xml version="1.0" encoding="UTF-8"?>', opening, ...groups, "</testsuites>", ""].join("\n");
}

function testCase({ case: name, status, trials, passed }: Result, classname: string): string {
  const opening = `    <testcase${attributes({ name, classname, time: secondsOf(trials) })}`;
  const others = trials.filter((trial) => trial.status !== "passed");
  if (others.length === 0) return `${opening}/>`;
  const details = others.flatMap(({ repeat, status: own, problems, session }) => [
    `Repeat ${repeat}: ${own}${session ? ` (legato show ${session})` : ""}`,
    ...problems,
  ]);
  const [problem = ""] = others.find((trial) => trial.status === status)?.problems ?? [];
  const element = status === "passed" ? "system-out" : ELEMENTS[status];
  const message =
    status === "passed" ? "" : attributes({ message: `${passed} of ${trials.length} passed. ${problem}` });
  return `${opening}>\n      <${element}${message}>${escaped(details.join("\n"))}</${element}>\n    </testcase>`;
}

function totalsOf(results: Result[]) {
  const count = (wanted: Result["status"]) => results.filter(({ status }) => status === wanted).length;
  const time = secondsOf(results.flatMap(({ trials }) => trials));
  return { tests: results.length, failures: count("failed"), errors: count("error"), skipped: count("skipped"), time };
}

function secondsOf(trials: Trial[]): string {
  return (sumOf(trials, ({ durationMs }) => durationMs) / 1000).toFixed(3);
}

function attributes(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([name, value]) => ` ${name}="${escaped(String(value)).replaceAll("\n", "&#10;")}"`)
    .join("");
}

/** XML 1.0 cannot carry most control characters even as references, so those are spelled out. */
function escaped(text: string): string {
  return text
    .replace(/[&<>"\r]/g, (char) => `&#${char.charCodeAt(0)};`)
    .replace(/[^\P{Cc}\n\t]|[\p{Cs}\ufffe\uffff]/gu, unicodeEscape);
}
