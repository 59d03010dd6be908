import { Argument, Option } from "commander";
import { AGENT_NAMES } from "../../hooks/agents/names.ts";
import { addCommand, type Definer } from "./definer.ts";
import { hookOptions, policyOptions } from "./governing-options.ts";
import { collect, databaseOption, mcpConfigOption } from "./options.ts";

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
