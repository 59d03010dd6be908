import { Option } from "commander";
import { MODES } from "../../policy/modes.ts";
import { addCommand, type Definer } from "./definer.ts";
import { collect, journalOptions } from "./options.ts";

const REPLAY_EXAMPLES = `
Examples:
  legato replay 3f9a1c2b7d10                      the same decisions again, or the first that differs
  legato replay incident.legato.jsonl             the same, from \`legato export\`
  legato replay 3f9a1c2b7d10 --policy new.yaml    which calls this policy would have decided otherwise
  legato replay 3f9a1c2b7d10 --into ../copy       the session's file changes, in another folder

Exits 1 on a divergence, a different verdict or a conflict.`;

const EXPORT_EXAMPLES = `
Examples:
  legato export 3f9a1c2b7d10
  legato export 3f9a1c2b7d10 -o incident.legato.jsonl

The file holds the session's prompts, outputs and file contents. Share it as you would those.`;

export function defineReplay({ program, host, exit }: Definer): void {
  addCommand(
    program,
    "replay <session-or-file>",
    "run a session again from its journal, with no model and no effects",
    [
      new Option("--policy <file>", "instead, judge its calls by this policy (repeatable)").argParser(collect),
      new Option("--mode <mode>", "with --policy: the mode to judge in (default: as recorded)").choices(MODES),
      new Option("--into <folder>", "instead, apply its file changes there").conflicts("policy"),
      ...journalOptions(),
    ],
  )
    .addHelpText("after", REPLAY_EXAMPLES)
    .action(async (source, flags) => exit(await (await import("../commands/replay.ts")).replay(host, source, flags)));

  addCommand(program, "export <session>", "write a session to one file, which replays on any machine", [
    new Option("-o, --output <file>", "default: <session>.legato.jsonl"),
    new Option("--force", "overwrite the file if it exists"),
    ...journalOptions(),
  ])
    .addHelpText("after", EXPORT_EXAMPLES)
    .action(async (session, flags) =>
      exit(await (await import("../commands/replay-export.ts")).exportSession(host, session, flags)),
    );
}
