import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { LARGEST_LIMIT } from "../core/limits.ts";
import { EFFORTS } from "../core/model.ts";
import { FLOWS } from "../inline/flows.ts";
import { MODES } from "../policy/modes.ts";
import type { Host } from "./host.ts";

const EXAMPLES = `
Examples:
  legato demo
  legato run -m deepseek/deepseek-chat --mode edit "Write three short chapters into novel/"
  legato run -c "Make the ending happier"
  legato prompt                          then paste it into any chat, and:
  legato apply --mode edit reply.txt
  legato rollback <session> --to c3

Exit codes: 0 done, 1 failed or stuck, 2 wrong usage, 3 needs approval, 4 over budget, 130 cancelled.`;

/** Every command and flag. A command's code is loaded only when it runs. */
export function createProgram(host: Host, exit: (code: number) => void): Command {
  const program = new Command("legato")
    .description("Runs a model's tool calls while it is still writing, and records, resumes and undoes them.")
    .version(manifest.version)
    .exitOverride()
    .configureOutput({ writeOut: (text) => host.stdout.write(text), writeErr: () => {} })
    .addHelpText("after", EXAMPLES);

  const command = (usage: string, description: string, ...groups: Option[][]) => {
    const added = program.command(usage).description(description);
    for (const option of groups.flat()) added.addOption(option);
    return added;
  };

  command(
    "run <prompt...>",
    "do one task; - reads the prompt from stdin",
    modelOptions(),
    gateOptions(),
    placeOptions(),
    [
      new Option("--attach <file>", "send a whole text file or an image with the prompt (repeatable)").argParser(
        collect,
      ),
      new Option("--output-schema <file>", "a JSON Schema that the final answer must match"),
      ...reportOptions(),
    ],
  ).action(async (words, flags) => exit(await (await import("./commands/run.ts")).run(host, words, flags)));

  command("demo", "see it work, with no key and no network", [
    new Option("-C, --dir <folder>", "an empty folder to build in (default: a new temporary one)"),
    ...reportOptions(),
  ]).action(async (flags) => exit(await (await import("./demo/demo.ts")).demo(host, flags)));

  command("prompt", "print the tag instructions, to paste into any chat").action(async () =>
    exit((await import("./commands/apply.ts")).prompt(host)),
  );

  command(
    "apply <file>",
    "run the tags in a reply from any chat; - reads stdin",
    gateOptions(),
    placeOptions(),
    reportOptions(),
  ).action(async (file, flags) => exit(await (await import("./commands/apply.ts")).apply(host, file, flags)));

  command("resume <session>", "carry on after a crash, a cancel or a limit", modelOptions(), gateOptions(), [
    new Option("-C, --dir <folder>", "the session's workspace (default: where it ran)"),
    ...reportOptions(),
  ]).action(async (session, flags) => exit(await (await import("./commands/run.ts")).resume(host, session, flags)));

  command("rollback <session>", "undo a session's changes", [
    new Option("--to <call>", "keep this call and those before it, as in --to c3"),
    new Option("--undo", "take the last rollback back").conflicts("to"),
    new Option("--dry-run", "show what would change"),
    new Option("--force", "overwrite files that you have edited since; they are saved first"),
    new Option("-C, --dir <folder>", "the session's workspace (default: where it ran)"),
    ...reportOptions(),
  ]).action(async (session, flags) =>
    exit(await (await import("./commands/rollback.ts")).rollback(host, session, flags)),
  );

  command("resolve <session> <call>", "record what became of a call whose outcome is unknown", [
    new Option("--applied", "it took effect").conflicts("notApplied"),
    new Option("--not-applied", "it did not"),
    new Option("--note <text>", "more for the model to know"),
    ...reportOptions(),
  ]).action(async (session, call, flags) =>
    exit(await (await import("./commands/rollback.ts")).resolve(host, session, call, flags)),
  );

  command("accept <session> [paths...]", "apply what a dry run staged: all of it, or only these paths", [
    new Option("--force", "overwrite files that have changed since; they are saved first"),
    ...reportOptions(),
  ]).action(async (session, paths, flags) =>
    exit(
      await (await import("./commands/review.ts")).review(host, session, {
        ...flags,
        accept: paths.length > 0 ? paths : undefined,
      }),
    ),
  );

  command("reject <session>", "drop what a dry run staged", reportOptions()).action(async (session, flags) =>
    exit(await (await import("./commands/review.ts")).review(host, session, { ...flags, accept: [] })),
  );

  command("approvals", "list the calls that wait for approval", [
    new Option("--full", "show long previews whole"),
    new Option("--grants", "list what is allowed for always, instead"),
    new Option("--revoke <grant>", "take one of those back"),
    ...reportOptions(),
  ]).action(async (flags) => exit(await (await import("./commands/approvals.ts")).approvals(host, flags)));

  const answers = {
    approve: [
      new Option("--scope <scope>", "how far the yes reaches (default: once)").choices(["once", "session", "always"]),
      new Option("--args <json>", "arguments to change first; the call is checked again"),
    ],
    deny: [new Option("--note <text>", "why, for the model to read")],
  };
  for (const verb of ["approve", "deny"] as const) {
    command(`${verb} <session> <call>`, `${verb} a parked call; resume then carries on`, answers[verb], [
      new Option("--question <id>", "refuse if the call is now asking something else"),
      new Option("--as <name>", "who decides (default: your user name)"),
      ...reportOptions(),
    ]).action(async (session, call, flags) =>
      exit(await (await import("./commands/approvals.ts")).answer(host, verb, session, call, flags)),
    );
  }

  command("sessions [session]", "list sessions, or one session's calls", [
    new Option("-C, --dir <folder>", "only those of this workspace"),
    new Option("--limit <n>", "the most to list").argParser(wholeNumber).default(100),
    ...reportOptions(),
  ]).action(async (session, flags) =>
    exit(await (await import("./commands/sessions.ts")).sessions(host, session, flags)),
  );

  command("gc", "delete old sessions and reclaim their storage", [
    new Option("--retention <age>", "keep sessions used within this time, such as 12h or 90d")
      .env("LEGATO_RETENTION")
      .default("30d"),
    new Option("--max-size <size>", "then delete the oldest until the rest fit, such as 500MB").env("LEGATO_MAX_SIZE"),
    new Option("--dry-run", "list the sessions that are past the retention time"),
    ...reportOptions(),
  ]).action(async (flags) => exit(await (await import("./commands/gc.ts")).gc(host, flags)));

  const policy = program.command("policy").description("check policy files, and explain verdicts");
  const check = policy
    .command("check [tool] [json-args]")
    .description("validate every layer, or explain the verdict on one call");
  for (const option of [
    new Option("--command <command>", "explain a shell command"),
    new Option("--policy <file>", "a trusted policy file (repeatable)").argParser(collect),
    new Option("-C, --dir <folder>", "the workspace (default: the current folder)"),
    new Option("--mode <mode>", "judge in this mode").choices(MODES),
    new Option("--sandbox <kind>", "none judges as if commands ran unconfined").choices(["auto", "none"]),
    new Option("--user <name>", "who calls (default: you)"),
    new Option("--role <name>", "a role of theirs (repeatable)").argParser(collect),
    new Option("--tenant <name>", "their tenant"),
    new Option("--risk <risk>", "of a tool that is not built in (default: critical)").choices([
      "read",
      "write",
      "network",
      "execute",
      "critical",
    ]),
    new Option("--context <json>", "what the application would pass as context"),
    new Option("--json", "print JSON"),
  ])
    check.addOption(option);
  check.action(async (tool, args, flags) =>
    exit(await (await import("./commands/policy.ts")).check(host, tool, args, flags)),
  );

  command("trust", "let this project's settings loosen policy and choose the model", [
    new Option("-C, --dir <folder>", "the project (default: the current folder)"),
    new Option("--dry-run", "only show what trust would enable"),
    new Option("--revoke", "take the trust back").conflicts("dryRun"),
    new Option("--json", "print JSON"),
  ]).action(async (flags) => exit(await (await import("./commands/trust.ts")).trust(host, flags)));

  const tools = program.command("tools").description("list tools, and add, accept or remove tool packs");
  const toolsCommand = (usage: string, description: string) =>
    tools
      .command(usage, { isDefault: usage === "list" })
      .description(description)
      .option("-C, --dir <folder>", "the workspace (default: the current folder)")
      .addOption(mcpConfigOption())
      .option("--json", "print JSON");
  toolsCommand("list", "every tool, and whether it is held").action(async (flags) =>
    exit(await (await import("./commands/tools.ts")).list(host, flags)),
  );
  const withTarget = [
    ["show", "<tool>", "a tool's definition, and how it has changed"],
    ["add", "<pack>", "add a module or package, or accept the changes of a pack or an MCP server"],
    ["remove", "<pack>", "remove a pack"],
  ] as const;
  for (const [verb, target, description] of withTarget) {
    toolsCommand(`${verb} ${target}`, description).action(async (name, flags) =>
      exit(await (await import("./commands/tools.ts"))[verb](host, name, flags)),
    );
  }

  return program;
}

function modelOptions(): Option[] {
  return [
    new Option(
      "-m, --model <provider/model>",
      "anthropic, openai, google, deepseek, glm, kimi, qwen, openrouter, ollama or compatible (env: LEGATO_MODEL)",
    ),
    new Option("--base-url <url>", "another endpoint for the provider (env: LEGATO_BASE_URL)"),
    new Option("--fallback <provider/model>", "takes over if the model is down (repeatable)").argParser(collect),
    new Option("--reasoning-effort <effort>", "how hard the model thinks (default: its own choice)").choices(EFFORTS),
    new Option("--context-window <n>", "in tokens (default: the model's, where known)").argParser(wholeNumber),
    mcpConfigOption(),
    new Option("--tools <module>", "a tool pack, trusted as it is (repeatable)").argParser(collect),
    new Option("--flow <flow>", "how calls arrive (default: inline)").choices(FLOWS),
    new Option("--max-output-tokens <n>", "per response (default: the model's most)").argParser(wholeNumber),
    new Option("--max-rounds <n>", "model requests in the run (default: 200)").argParser(wholeNumber),
    new Option("--idle-timeout-ms <n>", "the longest silence from the provider (default: 300000)").argParser(
      wholeNumber,
    ),
  ];
}

function gateOptions(): Option[] {
  return [
    new Option("--mode <mode>", "what runs without asking (default: ask)").choices(MODES),
    new Option("--approvals <how>", "what asking does (default: ask on a terminal, else deny)").choices([
      "ask",
      "deny",
      "park",
    ]),
    new Option("--policy <file>", "a policy file, trusted (repeatable)").argParser(collect),
    new Option("--sandbox <kind>", "none runs commands unconfined").choices(["auto", "none"]),
    new Option("--reasoning-calls", "let tags in the model's reasoning run"),
  ];
}

function placeOptions(): Option[] {
  return [
    new Option("-C, --dir <folder>", "the workspace (default: the current folder)"),
    new Option("--session <id>", "continue this session").conflicts("continue"),
    new Option("-c, --continue", "continue the workspace's latest session"),
    new Option("--dry-run", "stage every change, and show one diff to accept in whole or in part"),
  ];
}

function reportOptions(): Option[] {
  return [
    new Option("--database-url <url>", "keep the journal in PostgreSQL").env("LEGATO_DATABASE_URL"),
    new Option("--json", "print JSON"),
  ];
}

function mcpConfigOption(): Option {
  return new Option("--mcp-config <file>", "MCP servers in the form of .mcp.json, trusted (repeatable)").argParser(
    collect,
  );
}

function wholeNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= LARGEST_LIMIT) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${LARGEST_LIMIT}.`);
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
