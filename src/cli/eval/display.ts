import { dollars } from "../../core/price.ts";
import { grouped, oneLine, plural } from "../../core/text.ts";
import type { Change } from "../../eval/baseline.ts";
import type { Report } from "../../eval/report.ts";
import { type FlowSummary, groupsOf, labelOf, type Result, type Trial } from "../../eval/results.ts";
import type { Screen } from "../host.ts";
import { STATUS_STYLES } from "./ticker.ts";

const MOST_PROBLEMS_SHOWN = 4;

const ENDINGS: Record<Report["status"], string> = {
  passed: "Passed",
  failed: "Failed",
  error: "Not judged",
  cancelled: "Cancelled",
  "over-budget": "Stopped by --max-cost",
};

export function showReport(out: Screen, report: Report): void {
  const trials = report.results.flatMap((result) => result.trials);
  for (const result of report.results) showFailure(out, result);
  const errors = trials.filter(({ status }) => status === "error");
  for (const same of groupsOf(errors, ({ model, problems }) => `${model} ${problems}`)) {
    const where = same.length === 1 ? labelOf(same[0]) : `${plural(same.length, "trial")} of ${same[0].model}`;
    showProblems(out, `Error in ${where}`, same[0]);
  }

  for (const flows of groupsOf(report.flows, ({ model }) => model)) {
    const [{ model }] = flows;
    const results = report.results.filter((result) => result.model === model);
    out.line();
    out.table(tableOf(flows, results), true);
    const lines = report.verdicts.find((verdict) => verdict.model === model)?.lines ?? [];
    if (lines.length > 0) out.line(`\n${lines.join("\n")}`);
  }
  if (report.baseline) showChanges(out, report.baseline);

  const counts = Object.keys(STATUS_STYLES).flatMap((status) => {
    const count = trials.filter((trial) => trial.status === status).length;
    return count === 0 ? [] : status === "error" ? plural(count, status) : `${grouped(count)} ${status}`;
  });
  const cost = report.cost > 0 ? `, for ${dollars(report.cost)}` : "";
  out.line(`\n${ENDINGS[report.status]}: of ${plural(trials.length, "trial")}, ${counts.join(", ")}${cost}.`, "bold");
}

function showFailure(out: Screen, result: Result): void {
  const failed = result.trials.filter(({ status }) => status === "failed");
  const [first] = failed;
  const often = result.trials.length > 1 ? `, ${failed.length} of ${result.trials.length}` : "";
  if (first) showProblems(out, `Failed${often}: ${labelOf(result)}`, first, failed.slice(1));
}

function showProblems(out: Screen, title: string, { status, problems, session, folder }: Trial, others: Trial[] = []) {
  out.line(`\n${oneLine(title, 200)}`, STATUS_STYLES[status]);
  // Indented throughout, so that a check's output cannot pass for a line of the report.
  for (const problem of problems.slice(0, MOST_PROBLEMS_SHOWN)) out.line(`  ${problem.replaceAll("\n", "\n    ")}`);
  if (problems.length > MOST_PROBLEMS_SHOWN) out.line(`  And ${problems.length - MOST_PROBLEMS_SHOWN} more.`);
  const also = others.length > 0 ? ` (also ${others.map((other) => other.session).join(", ")})` : "";
  if (session) out.line(`  legato show ${session}${also}`, "dim");
  if (folder) out.line(`  Its folder: ${folder}`, "dim");
}

function tableOf(flows: [FlowSummary, ...FlowSummary[]], results: Result[]): string[][] {
  const score = (result?: Result) => {
    if (!result) return "";
    return result.judged > 0 ? `${result.passed}/${result.judged}` : result.status;
  };
  const cases = groupsOf(results, (result) => result.case).map((own) => [
    oneLine(own[0].case, 60),
    ...flows.map(({ flow }) => score(own.find((result) => result.flow === flow))),
  ]);
  const means = (title: string, shown: (flow: FlowSummary) => string | 0 | undefined) => {
    const cells = flows.map((flow) => (flow.judged > 0 && shown(flow)) || "");
    return cells.some(Boolean) ? [[`${title} a trial`, ...cells]] : [];
  };
  return [
    [flows[0].model, ...flows.map(({ flow }) => flow)],
    ...cases,
    ...means("Words", ({ words }) => words && grouped(Math.round(words))),
    ...means("Rounds", ({ rounds }) => rounds.toFixed(1)),
    ...means("Tokens", ({ tokens }) => tokens && grouped(Math.round(tokens))),
    ...means("Cost", ({ cost }) => cost && dollars(cost)),
  ];
}

function showChanges(out: Screen, changes: Change[]): void {
  const counts = groupsOf(changes, ({ change }) => change).map((own) => `${own.length} ${own[0].change}`);
  out.line(`\nAgainst the baseline: ${counts.join(", ").replace("not-run", "not run")}.`);
  for (const { change, before, now, ...combination } of changes) {
    if (!before || !now || change === "same") continue;
    const scores = `${before.passed}/${before.judged} → ${now.passed}/${now.judged}`;
    out.line(`  ${change}: ${oneLine(labelOf(combination), 200)} ${scores}`, change === "worse" ? "red" : "green");
  }
}
