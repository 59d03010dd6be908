import { wordSet } from "./arguments.ts";
import { eitherOf, locate } from "./folders.ts";
import { given, operandsOf, parseOptions } from "./options.ts";
import type { ShellState } from "./report.ts";
import type { Argument, Conduct } from "./types.ts";
import { altersPrograms } from "./variables.ts";

const DECLARING = wordSet("export declare typeset local readonly unset");
/** After one of these, a name may mean anything. */
const REDEFINING = wordSet("source . hash enable shopt let mapfile readarray getopts");
const SET_OPTIONS = /^([-+][euxvfE]*o?|pipefail|errexit|nounset|xtrace|noglob)$/;

/**
 * Applies a builtin that changes the shell itself, and tells `holdsText` of each variable that it fills.
 * Undefined for any other command.
 */
export function runBuiltin(
  name: string,
  args: Argument[],
  shell: ShellState,
  holdsText: (variable: string) => void,
): Conduct | undefined {
  const alter = (): Conduct => {
    shell.altered = true;
    return { note: "changes what later commands run or load" };
  };

  if (name === "cd" || name === "pushd" || name === "popd") {
    const operands = parseOptions(args, "-L -P")?.operands ?? [];
    const target = operands.length === 1 && name !== "popd" ? operands[0]?.value : undefined;
    shell.arrived = locate(/^[-+]/.test(target ?? "") ? undefined : target, shell.folders);
    shell.folders = eitherOf(shell.folders, shell.arrived);
    return { readOnly: true };
  }
  if (name === "set") return args.every(({ value }) => SET_OPTIONS.test(value ?? "")) ? { readOnly: true } : alter();
  if (name === "wait")
    return args.some(({ prefix }) => /^-\w*p/.test(prefix)) ? alter() : { readOnly: args.every(({ value }) => value) };
  if (name === "command" && /^-[vV]$/.test(args[0]?.value ?? "")) return { readOnly: true };
  if (name === "printf" && args[0]?.prefix.startsWith("-v")) return alter();
  if (name === "alias") {
    const names = operandsOf(args).map(({ prefix }) => prefix.split("=")[0] ?? "");
    shell.defined = new Set([...shell.defined, ...names]);
    if (args.some(({ value }) => value === undefined)) return alter();
    return args.length === 0 ? { readOnly: true } : { note: "redefines a command" };
  }
  if (name === "read" || DECLARING.has(name)) {
    const parsed = parseOptions(args, name === "read" ? "-r -s -d= -n= -N= -p= -t= -u=" : "-p -r -v -x", true);
    if (!parsed) return alter();
    const exported = name === "export" || given(parsed, "-x").length > 0;
    for (const { value, prefix } of parsed.operands) {
      const variable = /^(\w+)\+?=/.exec(prefix)?.[1] ?? value;
      // `declare 'a=([$(…)]=1)'` is parsed again, and a computed value may have that form.
      const reparsed = name !== "read" && (value?.includes("(") ?? true);
      if (variable === undefined || reparsed || altersPrograms(variable, exported)) return alter();
      if (!/^\w+=\d+$/.test(value ?? "")) holdsText(variable);
    }
    return { readOnly: true };
  }
  return REDEFINING.has(name) ? alter() : undefined;
}
