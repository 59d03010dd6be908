import { literal, mayStartWith, wordSet } from "./arguments.ts";
import type { Argument } from "./types.ts";

export interface ParsedOptions {
  options: { name: string; value?: Argument }[];
  operands: Argument[];
}

/**
 * Reads arguments as getopt does, against a list such as "-n -e= --color?": `=` takes a value, `?` may have one
 * attached. Gives undefined for an option that is not listed in full, or a computed word that could be one.
 */
export function parseOptions(args: Argument[], list: string, stopAtOperand = false): ParsedOptions | undefined {
  const known = wordSet(list);
  const options: ParsedOptions["options"] = [];
  const operands: Argument[] = [];
  for (let at = 0; at < args.length; at++) {
    const arg = args[at] as Argument;
    if (arg.value === "--") return { options, operands: operands.concat(args.slice(at + 1)) };
    if (arg.value === "-" || !mayStartWith(arg, "-")) {
      if (stopAtOperand) return { options, operands: args.slice(at) };
      operands.push(arg);
      continue;
    }
    const word = arg.value;
    if (word === undefined) return undefined;
    const long = /^(--[^=]*)(?:=(.*))?$/s.exec(word);
    for (let letter = 1; letter < word.length; letter++) {
      const name = long?.[1] ?? `-${word[letter]}`;
      const attached = long ? long[2] : word.slice(letter + 1) || undefined;
      if (known.has(`${name}=`)) {
        const value = attached === undefined ? args[++at] : literal(attached);
        if (!value || value.many) return undefined;
        options.push({ name, value });
        break;
      }
      const optional = known.has(`${name}?`);
      if (!optional && !known.has(name)) return undefined;
      options.push({ name });
      if (long || optional) break;
    }
  }
  return { options, operands };
}

export const given = ({ options }: ParsedOptions, names: string): ParsedOptions["options"] =>
  options.filter(({ name }) => names.split(" ").includes(name));

/** Whether any word spells one of these options: alone, in a cluster, or abbreviated. */
export function hasOption(args: Argument[], names: string): boolean {
  const wanted = names.split(" ");
  return args.some(({ prefix }) => {
    const long = /^--[^=]+/.exec(prefix)?.[0];
    if (long) return wanted.some((name) => name.startsWith(long));
    const letters = /^-(\w+)/.exec(prefix)?.[1];
    return letters !== undefined && wanted.some((name) => name.length === 2 && letters.includes(name.charAt(1)));
  });
}

export const operandsOf = (args: Argument[]): Argument[] => args.filter(({ prefix }) => !prefix.startsWith("-"));

/** The operands that could be the subcommand, for a program whose options may or may not take a value. */
export function subcommandPositions(args: Argument[], takesValue?: (option: string) => boolean | undefined): number[] {
  const positions: number[] = [];
  let isValue: boolean | undefined = false;
  for (const [at, arg] of args.entries()) {
    if (isValue && !arg.many) isValue = false;
    else if (/^[-+]/.test(arg.prefix)) isValue = /^\+|=/.test(arg.prefix) ? false : takesValue?.(arg.prefix);
    else {
      positions.push(at);
      if (arg.value !== undefined && isValue === false) break;
      isValue = arg.value === undefined ? undefined : false;
    }
  }
  return positions;
}
