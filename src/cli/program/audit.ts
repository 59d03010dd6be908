import { Option } from "commander";
import { addCommand, type Definer } from "./definer.ts";
import { journalOptions, periodOptions, previewOption } from "./options.ts";

const examples = (...lines: string[]) => `\nExamples:\n${lines.map((line) => `  legato audit ${line}`).join("\n")}`;

export function defineAudit({ program, host, exit }: Definer): void {
  const audit = addCommand(program, "audit", "verify, export or erase the record of what happened");
  audit.action(() => audit.help()).helpCommand(false);

  addCommand(audit, "verify [session]", "check the hash chains, content and artifacts; damage exits 1", [
    new Option("--against <file>", "also compare with the heads in this file, which any export has"),
    new Option("--file <export>", "check this JSON Lines export instead of the store"),
    ...journalOptions(),
  ])
    .addHelpText("after", examples("verify", "verify --against heads.jsonl", "verify --file audit.jsonl"))
    .action(async (session, flags) => exit(await (await import("../commands/audit.ts")).verify(host, session, flags)));

  addCommand(audit, "export", "print the records, and each session's head to keep elsewhere", [
    new Option("--format <format>", "JSON Lines can be verified by itself").choices(["jsonl", "csv"]).default("jsonl"),
    new Option("--heads", "only the heads"),
    new Option("--session <id>", "only this session"),
    new Option("--user <name>", "only what was done by or for this user"),
    ...periodOptions(),
    ...journalOptions(),
  ])
    .addHelpText(
      "after",
      examples("export --heads > heads.jsonl", "export --format csv --since 2026-03-01 > march.csv"),
    )
    .action(async (flags) => exit(await (await import("../commands/audit.ts")).exportRecords(host, flags)));

  addCommand(audit, "erase", "erase prompts, outputs and snapshots for good; facts and the chain stay", [
    new Option("--session <id>", "this session's").conflicts(["user", "shared"]),
    new Option("--user <name>", "those of each session in which this user ran or wrote"),
    new Option("--shared", "with --user: also sessions in which others ran, whose content goes too"),
    new Option("--reason <text>", "why; it stays in the chain, so put nothing private in it"),
    new Option("--dry-run", "only show what would be erased"),
    previewOption(),
    new Option("-y, --yes", "do not ask"),
    new Option("--no-rewrite", "leave rewriting the database, for which other runs must wait, to a later erasure"),
    ...journalOptions(),
  ])
    .addHelpText("after", examples("erase --user ada --dry-run", 'erase --session 3f9c01d2e4ab --reason "ticket 412"'))
    .action(async (flags) => exit(await (await import("../commands/audit-erase.ts")).eraseContent(host, flags)));
}
