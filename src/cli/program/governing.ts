import { Argument, InvalidArgumentError, Option } from "commander";
import { MODES } from "../../policy/modes.ts";
import { addCommand, type Definer } from "./definer.ts";
import { collect, databaseOption, mcpConfigOption, wholeNumber } from "./options.ts";

const AGENT_NAMES = ["claude-code", "codex", "gemini"] as const;
const LONGEST_WAIT_SECONDS = 3600;

function seconds(text: string): number {
  if (wholeNumber(text) <= LONGEST_WAIT_SECONDS) return Number(text);
  throw new InvalidArgumentError(`Give up to ${LONGEST_WAIT_SECONDS} seconds.`);
}

function policyOptions(defaults: { mode: string; wait: number }): Option[] {
  return [
    new Option("--mode <mode>", `what runs without asking (default: ${defaults.mode})`).choices(MODES),
    new Option("--policy <file>", "a policy file, trusted (repeatable)").argParser(collect),
    new Option("--approvals <how>", "park asks only in Legato's inbox, and deny nowhere (default: ask)").choices([
      "ask",
      "deny",
      "park",
    ]),
    new Option(
      "--wait <seconds>",
      `for an approval, before saying that it is pending (default: ${defaults.wait})`,
    ).argParser(seconds),
    new Option("--observe", "record what policy would decide, and block nothing"),
  ];
}

function hookOptions(): Option[] {
  return [
    new Option("-C, --dir <folder>", "the project (default: where the agent was started)"),
    ...policyOptions({ mode: "the settings', or else auto", wait: 50 }),
    new Option("--confine", "run the agent's commands in Legato's sandbox, so that they can be undone").conflicts(
      "observe",
    ),
  ];
}

/** The commands that put other agents' calls through the gate. */
export function defineGoverning({ program, host, exit }: Definer): void {
  addCommand(program, "mcp", "serve governed tools to an MCP client, over stdio", [
    new Option("-C, --dir <folder>", "serve the file and shell tools for this folder"),
    new Option("--tools <module>", "serve a tool pack, trusted as it is (repeatable)").argParser(collect),
    mcpConfigOption(),
    new Option("--session <id>", "record every call in this session (default: one for each process)"),
    new Option("--sandbox <kind>", "none runs commands unconfined").choices(["auto", "none"]),
    ...policyOptions({ mode: "ask", wait: 45 }),
    databaseOption(),
  ]).action(async (flags) => exit(await (await import("../commands/mcp.ts")).mcp(host, flags)));

  const hook = program.command("hook").description("govern Claude Code, Codex or Gemini CLI through its hooks");
  const agent = () => new Argument("<agent>").choices(AGENT_NAMES);
  const where = () => [
    new Option("--project", "change the project's settings for the agent, and not your own"),
    new Option("--dry-run", "only show the change"),
  ];
  addCommand(hook, "install", "add Legato's hooks to the agent's settings", where(), hookOptions())
    .addArgument(agent())
    .action(async (name, flags) => exit((await import("../commands/hook-install.ts")).install(host, name, flags)));
  addCommand(hook, "uninstall", "take them out again", where(), [new Option("-C, --dir <folder>", "the project")])
    .addArgument(agent())
    .action(async (name, flags) => exit((await import("../commands/hook-install.ts")).uninstall(host, name, flags)));
  for (const name of AGENT_NAMES)
    addCommand(hook, name, `take one event from ${name} on stdin`, hookOptions()).action(async (flags) =>
      exit(await (await import("../commands/hook.ts")).hook(host, name, flags)),
    );
  addCommand(hook, "run", "what --confine puts in place of a command", hookOptions(), [
    new Option("--session <id>").makeOptionMandatory(),
  ])
    .addArgument(agent())
    .argument("<command>")
    .action(async (name, command, flags) =>
      exit(await (await import("../commands/hook-run.ts")).runConfined(host, name, command, flags)),
    );
}
