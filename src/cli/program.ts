import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import type { Host } from "./host.ts";
import { defineAudit } from "./program/audit.ts";
import { defineCatalogue } from "./program/catalogue.ts";
import { defineEvaluation } from "./program/evaluation.ts";
import { defineGoverning } from "./program/governing.ts";
import { defineReplay } from "./program/replay.ts";
import { defineRunning } from "./program/running.ts";
import { defineServing } from "./program/serving.ts";
import { defineSessions } from "./program/sessions.ts";
import { defineSetup } from "./program/setup.ts";
import { defineTrace } from "./program/trace.ts";
import { defineUsage } from "./program/usage.ts";

const GROUPS = [
  defineRunning,
  defineSessions,
  defineTrace,
  defineUsage,
  defineAudit,
  defineReplay,
  defineEvaluation,
  defineGoverning,
  defineServing,
  defineCatalogue,
  defineSetup,
];

const EXAMPLES = `
With no command, legato is an interactive agent. It takes the flags of \`legato run\`.

Examples:
  legato                                 talk to the agent in this folder
  legato --mode edit "Fix the tests"     the same, with a first message
  legato -c                              go back to the last session here
  legato demo                            see it work, with no key
  legato run -m deepseek/deepseek-flash --mode edit "Write three short chapters into novel/"
  legato run -c "Make the ending happier"
  legato prompt                          then paste it into any chat, and:
  legato apply --mode edit reply.txt
  legato rollback <session> --to c3

Exit codes: 0 done, 1 failed or stuck, 2 wrong usage, 3 needs approval, 4 over budget, 130 cancelled.`;

/** Every command and flag. A command's code is loaded only when it runs. */
export function createProgram(host: Host, exit: (code: number) => void): Command {
  const program = new Command("legato")
    .description("Runs a model's tool calls while it is still writing, and records, resumes and undoes them.")
    .usage("[flags] [prompt]\n       legato <command> [flags]")
    .version(manifest.version)
    .exitOverride()
    .configureOutput({ writeOut: (text) => host.stdout.write(text), writeErr: () => {} })
    .addHelpText("after", EXAMPLES);

  for (const define of GROUPS) define({ program, host, exit });
  return program;
}
