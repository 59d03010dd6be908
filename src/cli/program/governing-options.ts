import { InvalidArgumentError, Option } from "commander";
import { MODES } from "../../policy/modes.ts";
import { collect, wholeNumber } from "./options.ts";

const LONGEST_WAIT_SECONDS = 3600;

function seconds(text: string): number {
  if (wholeNumber(text) <= LONGEST_WAIT_SECONDS) return Number(text);
  throw new InvalidArgumentError(`Give up to ${LONGEST_WAIT_SECONDS} seconds.`);
}

export function policyOptions(defaults: { mode: string; wait: number }): Option[] {
  return [
    new Option("--mode <mode>", `what runs without asking (default: ${defaults.mode})`).choices(MODES),
    new Option("--policy <file>", "a policy file, trusted (repeatable)").argParser(collect),
    new Option("--approvals <how>", "park asks only in Legato's inbox, and deny nowhere (default: ask)").choices([
      "ask",
      "deny",
      "park",
    ]),
    new Option(
      "--wait <seconds>",
      `for an approval, before saying that it is pending (default: ${defaults.wait})`,
    ).argParser(seconds),
    new Option("--observe", "record what policy would decide, and block nothing"),
  ];
}

export function hookOptions(): Option[] {
  return [
    new Option("-C, --dir <folder>", "the project (default: where the agent was started)"),
    ...policyOptions({ mode: "the settings', or else auto", wait: 50 }),
    new Option("--confine", "run the agent's commands in Legato's sandbox, so that they can be undone").conflicts(
      "observe",
    ),
  ];
}
