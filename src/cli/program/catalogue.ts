import { Option } from "commander";
import { addCommand, type Definer } from "./definer.ts";
import { reportOptions } from "./options.ts";

const HELP = `
Examples:
  legato catalogue list --tenant acme --state pending
  legato catalogue show --tenant acme mcp__shop__refund
  legato catalogue withdraw --tenant acme mcp__shop__refund`;

export function defineCatalogue({ program, host, exit }: Definer): void {
  const catalogue = program
    .command("catalogue")
    .description("review, approve and withdraw a server's tools")
    .addHelpText("after", HELP);
  const commands = () => import("../commands/catalogue.ts");
  const command = (usage: string, description: string, ...options: Option[]) =>
    addCommand(
      catalogue,
      usage,
      description,
      [new Option("--tenant <name>", "whose catalogue").default("default"), ...options],
      reportOptions(),
    );

  command(
    "list",
    "list a tenant's tools, those that await review first",
    new Option("--state <state>", "only these").choices(["pending", "withdrawn", "approved", "unlisted"]),
  ).action(async (flags) => exit(await (await commands()).list(host, flags)));
  command("show <tool>", "print a tool's versions, and what has changed").action(async (tool, flags) =>
    exit(await (await commands()).show(host, tool, flags)),
  );
  command(
    "approve <ids...>",
    "approve these exact versions, all or none",
    new Option("--reinstate", "even if they were withdrawn"),
  ).action(async (ids, flags) => exit(await (await commands()).approve(host, ids, flags)));
  command("withdraw <tool>", "deny a tool's calls from now on", new Option("--id <id>", "only this version")).action(
    async (tool, flags) => exit(await (await commands()).withdraw(host, tool, flags)),
  );
}
