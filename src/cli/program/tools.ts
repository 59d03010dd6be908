import { Option } from "commander";
import { addCommand, type Definer } from "./definer.ts";
import { collect, mcpConfigOption } from "./options.ts";

const ADD_HELP = `
Examples:
  legato tools add ./tools.mjs                            a tool pack: a module, or an installed package
  legato tools add io.github.acme/notes@1.2.0 --read docs a server of the MCP Registry
  legato tools add ./openapi.yaml --as shop               an OpenAPI document: .json, .yaml, .yml or a URL
  legato tools add mcp:notes                              accept the changes of a server in .mcp.json`;

export function defineTools({ program, host, exit }: Definer): void {
  const tools = program.command("tools").description("find, add, update and remove tools");
  const command = (usage: string, description: string, ...groups: Option[][]) =>
    addCommand(tools, usage, description, ...groups, [
      new Option("-C, --dir <folder>", "the workspace (default: the current folder)"),
      mcpConfigOption(),
      new Option("--json", "print JSON"),
    ]);
  const run = async (work: () => Promise<number>) =>
    exit(await (await import("../tools/consent.ts")).unlessCancelled(host, work));

  command("list", "every tool, and whether it is held").action((flags) =>
    run(async () => (await import("../commands/tools.ts")).list(host, flags)),
  );
  command("show <name>", "a tool's definition and how it has changed, or an entry's rights").action((name, flags) =>
    run(async () => (await import("../commands/tools.ts")).show(host, name, flags)),
  );
  command("search <words...>", "find MCP servers in a registry", [
    new Option("--registry <url>", "the registry to ask"),
  ]).action((words, flags) =>
    run(async () => (await import("../commands/tools-search.ts")).search(host, words, flags)),
  );
  command(
    "add <target>",
    "add a tool pack, a registry's server or an API, or accept a change",
    [
      new Option("--kind <kind>", "what the target is, where its form does not tell").choices([
        "pack",
        "registry",
        "openapi",
      ]),
      new Option("--as <name>", "the name that its tools start with"),
      new Option("--registry <url>", "the registry to install from"),
      new Option("--remote", "take a server's hosted form even if it has a package"),
    ],
    grantOptions(),
    consentOptions(),
  )
    .addHelpText("after", ADD_HELP)
    .action((target, flags) => run(async () => (await import("../commands/tools-add.ts")).add(host, target, flags)));
  command("outdated", "what has a newer version, or changed code").action((flags) =>
    run(async () => (await import("../commands/tools-update.ts")).outdated(host, flags)),
  );
  command(
    "update [name]",
    "show how the tools and rights of a newer version differ, and ask",
    [new Option("--to <version>", "this version, rather than the latest")],
    grantOptions(),
    consentOptions(),
  ).action((name, flags) => run(async () => (await import("../commands/tools-update.ts")).update(host, name, flags)));
  command("rollback <name>", "take its last update back", consentOptions()).action((name, flags) =>
    run(async () => (await import("../commands/tools-update.ts")).rollback(host, name, flags)),
  );
  command("login <server>", "sign in to a remote MCP server", [
    new Option("--no-browser", "only print the address of the sign-in page"),
  ]).action((name, flags) => run(async () => (await import("../commands/tools-login.ts")).login(host, name, flags)));
  command("logout <server>", "revoke and delete its tokens").action((name, flags) =>
    run(async () => (await import("../commands/tools-login.ts")).logout(host, name, flags)),
  );
  command("remove <name>", "remove a pack, a server or an API, and forget its secrets").action((name, flags) =>
    run(async () => (await import("../commands/tools.ts")).remove(host, name, flags)),
  );
}

function grantOptions(): Option[] {
  return [
    new Option("--read <folder>", "a folder that the server may read (repeatable)").argParser(collect),
    new Option("--write <folder>", "a folder that it may change (repeatable)").argParser(collect),
    new Option("--host <host>", "a host that it may reach (repeatable)").argParser(collect),
    new Option("--set <name=value>", "one of its settings (repeatable)").argParser(collect),
    new Option("--secret <name>", "give it the environment variable of this name (repeatable)").argParser(collect),
    new Option("--secret-stdin <name>", "read this secret from a pipe"),
  ];
}

function consentOptions(): Option[] {
  return [
    new Option("-y, --yes", "accept what is shown without being asked"),
    new Option("--unconfined", "let code run where no sandbox holds it, which --yes does not"),
    new Option("--dry-run", "only show it"),
  ];
}
