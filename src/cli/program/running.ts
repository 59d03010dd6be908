import { Option } from "commander";
import { addCommand, type Definer } from "./definer.ts";
import { collect, databaseOption, gateOptions, modelOptions, placeOptions, reportOptions } from "./options.ts";

const RUN_EXAMPLES = `
Examples:
  legato run -m deepseek/deepseek-flash --mode edit "Write three short chapters into novel/"
  legato run -c "Make the ending happier"
  git diff | legato run --mode read-only -`;

function runOptions(): Option[] {
  return [
    ...modelOptions(),
    ...gateOptions(),
    ...placeOptions(),
    new Option("--attach <file>", "send a whole text file or an image with the prompt (repeatable)").argParser(collect),
    new Option("--output-schema <file>", "a JSON Schema that the final answer must match"),
    ...reportOptions(),
  ];
}

export function defineRunning({ program, host, exit }: Definer): void {
  // A command of its own, since flags on the program itself would be taken from every other command.
  const bare = program.command("interactive [prompt...]", { isDefault: true, hidden: true });
  for (const option of runOptions()) bare.addOption(option);
  bare.action(async (words, flags) =>
    exit(await (await import("../interactive/entry.ts")).enter(host, program, words, flags)),
  );

  addCommand(program, "run <prompt...>", "do one task; - reads the prompt from stdin", runOptions())
    .addHelpText("after", RUN_EXAMPLES)
    .action(async (words, flags) => exit(await (await import("../commands/run.ts")).run(host, words, flags)));

  addCommand(
    program,
    "acp",
    "be the agent in an editor, over the Agent Client Protocol",
    modelOptions(),
    gateOptions(),
    [databaseOption()],
  ).action(async (flags) => exit(await (await import("../commands/acp.ts")).acp(host, flags)));

  addCommand(program, "demo", "see it work, with no key and no network", [
    new Option("-C, --dir <folder>", "an empty folder to build in (default: a new temporary one)"),
    ...reportOptions(),
  ]).action(async (flags) => exit(await (await import("../demo/demo.ts")).demo(host, flags)));

  addCommand(program, "prompt", "print the tag instructions, to paste into any chat").action(async () =>
    exit((await import("../commands/apply.ts")).prompt(host)),
  );

  addCommand(
    program,
    "apply <file>",
    "run the tags in a reply from any chat; - reads stdin",
    gateOptions(),
    placeOptions(),
    reportOptions(),
  ).action(async (file, flags) => exit(await (await import("../commands/apply.ts")).apply(host, file, flags)));

  addCommand(
    program,
    "resume <session>",
    "carry on after a crash, a cancel or a limit",
    modelOptions(),
    gateOptions(),
    [new Option("-C, --dir <folder>", "the session's workspace (default: where it ran)"), ...reportOptions()],
  ).action(async (session, flags) => exit(await (await import("../commands/run.ts")).resume(host, session, flags)));
}
