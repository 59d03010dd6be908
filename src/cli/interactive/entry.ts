import { once } from "node:events";
import type { Command } from "commander";
import { LegatoError } from "../../core/errors.ts";
import { didYouMean } from "../../core/suggestion.ts";
import type { run } from "../commands/run.ts";
import { type Host, screensOf } from "../host.ts";

/** Prompts often start with these, which are one letter from a command. */
const PLAIN_WORDS = ["how", "go"];

/** Bare `legato`: the interactive screen on a terminal, and elsewhere `run` or help. */
export async function enter(host: Host, program: Command, words: string[], flags: Parameters<typeof run>[2]) {
  refuseMistypedCommand(program, words);
  const isPiped = !host.stdin.isTTY;
  const wantsData = flags.json || flags.outputSchema !== undefined || words.join(" ") === "-";
  if (!isPiped && screensOf(host).out.isTerminal && !wantsData)
    return (await import("./index.ts")).interact(host, words.join(" "), flags);

  if (words.length === 0 && !(isPiped && (await hasInput(host.stdin)))) {
    program.outputHelp();
    return 0;
  }
  return (await import("../commands/run.ts")).run(host, words.length > 0 ? words : ["-"], flags);
}

function refuseMistypedCommand(program: Command, [first = ""]: string[]): void {
  if (!/^[a-z-]{2,}$/.test(first) || PLAIN_WORDS.includes(first)) return;
  const names = program
    .createHelp()
    .visibleCommands(program)
    .map((command) => command.name());
  const near = didYouMean(first, names);
  if (!near) return;
  const problem = names.includes(first) ? `put ${first} before its flags.` : `unknown command '${first}'. ${near}`;
  throw new LegatoError("usage", `${problem} If this is a prompt, put all of it in quotes. See \`legato --help\`.`);
}

async function hasInput(stdin: NodeJS.ReadStream): Promise<boolean> {
  await Promise.race([once(stdin, "readable"), once(stdin, "end")]);
  return stdin.readableLength > 0;
}
