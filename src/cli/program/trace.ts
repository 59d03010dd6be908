import { Option } from "commander";
import { addCommand, type Definer } from "./definer.ts";
import { journalOptions, wholeNumber } from "./options.ts";

const SHOW_EXAMPLES = `
Examples:
  legato show                            the latest session of this folder
  legato show <session> --call c3        one call's arguments, result and diff
  legato show <session> --html run.html  one page, to open or send`;

const BLAME_EXAMPLES = `
Examples:
  legato blame src/app.ts                the call that last changed the file
  legato blame src/app.ts:42             the call that wrote that line
  legato blame --session <session>       why its runs went wrong, and whose fault it was
  legato blame --call c3                 where that call's targets came from`;

export function defineTrace({ program, host, exit }: Definer): void {
  addCommand(program, "show [session]", "show a session's rounds and calls on a timeline", [
    new Option("--run <n>", "only this run").argParser(wholeNumber),
    new Option("--call <call>", "one call in full, as in --call c3").conflicts(["run", "html", "limit"]),
    new Option("--diff", "whole diffs, rather than their first lines"),
    new Option("--html [file]", "write one page (default: legato-<session>.html; - for stdout)"),
    new Option("--limit <n>", "the most calls to draw (default: 200, or 1000 on a page)").argParser(wholeNumber),
    new Option("-C, --dir <folder>", "the workspace whose latest session to show (default: the current folder)"),
    ...journalOptions(),
  ])
    .addHelpText("after", SHOW_EXAMPLES)
    .action(async (session, flags) =>
      exit(await (await import("../commands/show.ts")).show(host, { ...flags, session })),
    );

  addCommand(program, "blame [path]", "find who last changed a path or path:line, or why a run went wrong", [
    new Option("--call <call>", "say where this call's targets came from (default: in the latest session)"),
    new Option("--session <id>", "give the first cause for each of this session's runs, instead"),
    new Option("-C, --dir <folder>", "the workspace (default: the nearest one above the path)"),
    ...journalOptions(),
  ])
    .addHelpText("after", BLAME_EXAMPLES)
    .action(async (path, flags) => exit(await (await import("../commands/blame.ts")).blame(host, path, flags)));
}
