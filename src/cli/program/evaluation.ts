import { InvalidArgumentError, Option } from "commander";
import type { Flow } from "../../core/journal/conversation-records.ts";
import { FLOWS } from "../../inline/flows.ts";
import { addCommand, type Definer } from "./definer.ts";
import { amount, collect, journalOptions, reportOptions, wholeNumber } from "./options.ts";

const MOST_JOBS = 32;

const EXAMPLES = `
Examples:
  legato eval builtin -m deepseek/deepseek-flash --max-cost 1
  legato eval suite.yaml -m openai/gpt-6.1-sol --flow inline,classic --repeats 5
  legato eval suite.yaml --save baseline.json
  legato eval suite.yaml --baseline baseline.json --junit results.xml
  legato eval add <session> suite.yaml --name refund

Exit codes: 0 passed, 1 failed, 2 wrong usage or suite, 4 over --max-cost, 5 could not be judged, 130 cancelled.`;

export function defineEvaluation({ program, host, exit }: Definer): void {
  const evaluation = addCommand(program, "eval", "run a suite of cases; builtin tells which flow suits your model", [
    new Option("-m, --model <provider/model>", "instead of the suite's models (repeatable)").argParser(collect),
    new Option("--base-url <url>", "another endpoint for the first model's provider (env: LEGATO_BASE_URL)"),
    new Option("--flow <flows>", `instead of the suite's flows: ${FLOWS.join(",")}`).argParser(flows),
    new Option("--case <name>", "only this case (repeatable)").argParser(collect),
    new Option("--repeats <n>", "trials of each case, model and flow").argParser(wholeNumber),
    new Option("--live", "give the prompts of recorded cases to the model"),
    new Option("--max-cost <dollars>", "for the whole evaluation").argParser(amount),
    new Option("--jobs <n>", "trials at once (default: 1)").argParser(jobs).conflicts("maxCost"),
    new Option("--keep", "keep the folders of trials that fail"),
    new Option("--save <file>", "write the report, to use as a baseline"),
    new Option("--baseline <file>", "fail only on what is new or worse than in this report"),
    new Option("--junit <file>", "write JUnit XML"),
    ...reportOptions(),
  ])
    .argument("<suite>", "a YAML file, or builtin")
    .addHelpText("after", EXAMPLES)
    .action(async (suite, flags) => exit(await (await import("../eval/evaluate.ts")).evaluate(host, suite, flags)));

  addCommand(evaluation, "add <session> <suite>", "turn a session into a recorded case", [
    new Option("--name <name>", "of the case and its folder (default: the session's id)"),
    new Option("--agent <file>", "a module that exports your runtime's options, or a tenant's file"),
    new Option("--with-workspace", "also copy the files that the session did not read or change"),
    ...journalOptions(),
  ]).action(async (session, suite, _flags, command) =>
    exit(await (await import("../eval/add.ts")).add(host, session, suite, command.optsWithGlobals())),
  );
}

function flows(text: string, earlier: Flow[] = []): Flow[] {
  const named = text.split(",").map((name) => FLOWS.find((flow) => flow === name.trim()));
  if (named.every((flow) => flow !== undefined)) return [...earlier, ...named];
  throw new InvalidArgumentError(`Use some of ${FLOWS.join(",")}.`);
}

function jobs(text: string): number {
  if (wholeNumber(text) <= MOST_JOBS) return Number(text);
  throw new InvalidArgumentError(`The most is ${MOST_JOBS}.`);
}
