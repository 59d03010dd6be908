import { Option } from "commander";
import { addCommand, type Definer } from "./definer.ts";
import { mcpConfigOption } from "./options.ts";

export function defineTools({ program, host, exit }: Definer): void {
  const tools = program.command("tools").description("find, add, update and remove tools");
  const command = (usage: string, description: string, ...groups: Option[][]) =>
    addCommand(tools, usage, description, ...groups, [
      new Option("-C, --dir <folder>", "the workspace (default: the current folder)"),
      mcpConfigOption(),
      new Option("--json", "print JSON"),
    ]);

  command("list", "every tool, and whether it is held").action(async (flags) =>
    exit(await (await import("../commands/tools.ts")).list(host, flags)),
  );
  command("show <tool>", "a tool's definition, and how it has changed").action(async (name, flags) =>
    exit(await (await import("../commands/tools.ts")).show(host, name, flags)),
  );
  command("add <target>", "add a module or package, or accept the changes of a pack or an MCP server").action(
    async (target, flags) => exit(await (await import("../commands/tools.ts")).add(host, target, flags)),
  );
  command("remove <name>", "remove a pack").action(async (name, flags) =>
    exit(await (await import("../commands/tools.ts")).remove(host, name, flags)),
  );
}
