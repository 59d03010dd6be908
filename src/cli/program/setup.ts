import { Option } from "commander";
import { RISKS } from "../../core/tool.ts";
import { MODES } from "../../policy/modes.ts";
import { addCommand, type Definer } from "./definer.ts";
import { collect, modelOptions, previewOption, reportOptions } from "./options.ts";
import { defineTools } from "./tools.ts";

const DOCTOR_HELP = `
Only the chosen model's endpoint is asked, and no tokens are spent. Exits 1 if a check fails.

Examples:
  legato doctor -m anthropic/claude-sonnet-4-6
  legato doctor -m compatible/my-model --base-url http://localhost:8000/v1 --json`;

export function defineSetup({ program, host, exit }: Definer): void {
  addCommand(
    program,
    "doctor",
    "check keys, endpoint, store, sandbox, MCP servers and telemetry",
    modelOptions().filter((option) => ["model", "base-url", "mcp-config"].includes(option.name())),
    [new Option("-C, --dir <folder>", "the workspace (default: the current folder)")],
    reportOptions(),
  )
    .addHelpText("after", DOCTOR_HELP)
    .action(async (flags) => exit(await (await import("../doctor/doctor.ts")).doctor(host, flags)));

  const policy = program.command("policy").description("check policy files, and explain verdicts");
  addCommand(policy, "check [tool] [json-args]", "validate every layer, or explain the verdict on one call", [
    new Option("--command <command>", "explain a shell command"),
    new Option("--policy <file>", "a trusted policy file (repeatable)").argParser(collect),
    new Option("-C, --dir <folder>", "the workspace (default: the current folder)"),
    new Option("--mode <mode>", "judge in this mode").choices(MODES),
    new Option("--sandbox <kind>", "none judges as if commands ran unconfined").choices(["auto", "none"]),
    new Option("--user <name>", "who calls (default: you)"),
    new Option("--role <name>", "a role of theirs (repeatable)").argParser(collect),
    new Option("--tenant <name>", "their tenant"),
    ...modelOptions().filter((option) => ["tools", "mcp-config"].includes(option.name())),
    new Option("--risk <risk>", "of a tool that is not loaded (default: critical)").choices(RISKS),
    new Option(
      "--origin <target=origin>",
      "where a target came from, as in to=text (repeatable; default: user)",
    ).argParser(collect),
    new Option("--context <json>", "what the application would pass as context"),
    new Option("--json", "print JSON"),
  ]).action(async (tool, args, flags) =>
    exit(await (await import("../commands/policy.ts")).check(host, tool, args, flags)),
  );

  addCommand(program, "trust", "let this project's settings loosen policy and choose the model", [
    new Option("-C, --dir <folder>", "the project (default: the current folder)"),
    new Option("--dry-run", "only show what trust would enable"),
    previewOption(),
    new Option("--revoke", "take the trust back").conflicts("dryRun"),
    new Option("--json", "print JSON"),
  ]).action(async (flags) => exit(await (await import("../commands/trust.ts")).trust(host, flags)));

  defineTools({ program, host, exit });
}
