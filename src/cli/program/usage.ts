import { Option } from "commander";
import { addCommand, type Definer } from "./definer.ts";
import { journalOptions, periodOptions } from "./options.ts";

const EXAMPLES = `
Examples:
  legato usage --since 7d
  legato usage --by day,model --since 2026-12-01
  legato usage --by tool --session <session>`;

export function defineUsage({ program, host, exit }: Definer): void {
  addCommand(program, "usage", "report tokens and cost", [
    new Option("--by <groups>", "session, day, model, tool or user, or several with commas").default("day"),
    ...periodOptions(),
    new Option("--session <id>", "only this session"),
    new Option("--user <name>", "only this user's runs"),
    new Option("-C, --dir <folder>", "only this workspace"),
    ...journalOptions(),
  ])
    .addHelpText("after", EXAMPLES)
    .action(async (flags) => exit(await (await import("../commands/usage.ts")).usage(host, flags)));
}
