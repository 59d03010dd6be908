import { InvalidArgumentError, Option } from "commander";
import { LARGEST_LIMIT } from "../../core/limits.ts";
import { EFFORTS } from "../../core/model.ts";
import { FLOWS } from "../../inline/flows.ts";
import { MODES } from "../../policy/modes.ts";

export function modelOptions(): Option[] {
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
    new Option(
      "--flow <flow>",
      "how calls arrive (default: inline, or native for a model that would lose tags)",
    ).choices(FLOWS),
    new Option("--max-output-tokens <n>", "per response (default: the model's most)").argParser(wholeNumber),
    new Option("--max-rounds <n>", "model requests in the run (default: 200)").argParser(wholeNumber),
    new Option("--max-tokens <n>", "input and output, for the whole run").argParser(wholeNumber),
    new Option("--max-cost <dollars>", "for the whole run; the model must have a price").argParser(amount),
    new Option("--idle-timeout-ms <n>", "the longest silence from the provider (default: 300000)").argParser(
      wholeNumber,
    ),
  ];
}

export function gateOptions(): Option[] {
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

export function placeOptions(): Option[] {
  return [
    new Option("-C, --dir <folder>", "the workspace (default: the current folder)"),
    new Option("--session <id>", "continue this session").conflicts("continue"),
    new Option("-c, --continue", "continue the workspace's latest session"),
    new Option("--dry-run", "stage every change, and show one diff to accept in whole or in part"),
  ];
}

export function reportOptions(): Option[] {
  return [databaseOption(), new Option("--json", "print JSON")];
}

/** For commands that look after a journal. A tenant's runs are started only by a server, which applies its settings. */
export function journalOptions(): Option[] {
  return [new Option("--tenant <name>", "one of a server's tenants"), ...reportOptions()];
}

export function periodOptions(): Option[] {
  return [
    new Option("--since <time>", "a day, a time such as 2026-03-01T09:30 (UTC by default), or an age such as 7d"),
    new Option("--until <time>", "likewise; only what came before it counts"),
  ];
}

export function databaseOption(): Option {
  return new Option("--database-url <url>", "keep the journal in PostgreSQL").env("LEGATO_DATABASE_URL");
}

export function mcpConfigOption(): Option {
  return new Option("--mcp-config <file>", "MCP servers in the form of .mcp.json, trusted (repeatable)").argParser(
    collect,
  );
}

export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= LARGEST_LIMIT) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${LARGEST_LIMIT}.`);
}

export function amount(text: string): number {
  if (/^\$?(\d{1,9}(\.\d*)?|\.\d+)$/.test(text)) return Number(text.replace("$", ""));
  throw new InvalidArgumentError("Give an amount in dollars, such as 2.50.");
}

export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function previewOption(): Option {
  return new Option("--preview <id>", "refuse if anything has changed since the preview that gave this id");
}
