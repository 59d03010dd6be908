import { literal, mayBe, mayStartWith, programName, wordSet } from "./arguments.ts";
import { hasOption, subcommandPositions } from "./options.ts";
import { SCRIPT_RUNNERS } from "./package-scripts.ts";
import { gitOptionTakesValue } from "./programs/git.ts";
import { FILE_WRITERS } from "./programs/judge.ts";
import type { Argument, CommandPart } from "./types.ts";

const MAX_PATTERN = 1000;

/** A pattern's word, as the literal pieces between its wildcards. */
type PatternWord = string[];

const SAME_OPTION = ["-f --force", "-r -R --recursive", "-g --global"];
const SAME_PACKAGE_VERB = ["install i in add", "uninstall remove rm un", "run run-script", "test t tst"].map(wordSet);
/** Their options are whole words behind one dash. */
const UNCLUSTERED = wordSet("find java go terraform");

/** Gives the words, or what is wrong with the pattern. */
function readPattern(pattern: string): PatternWord[] | string {
  if (pattern.length > MAX_PATTERN) return `it is over ${MAX_PATTERN} characters long; give only the first words`;
  const words: PatternWord[] = [];
  let word: PatternWord | undefined;
  for (const [token, single, double, escaped] of pattern.trim().matchAll(/'([^']*)'|"([^"]*)"|\\(.)|./gs)) {
    const quoted = single ?? double ?? escaped;
    if (quoted === undefined) {
      if (/['"\\]/.test(token)) return `its ${token} is never closed; close or remove it`;
      if (/[|&;<>()`$\n]/.test(token)) {
        return `${JSON.stringify(token)} is shell syntax; give the words of one command, or quote it`;
      }
      if (/\s/.test(token)) {
        word = undefined;
        continue;
      }
    }
    if (!word) {
      word = [""];
      words.push(word);
    }
    if (token === "*") word.push("");
    else word.push(`${word.pop()}${quoted ?? token}`);
  }
  const name = words[0]?.join("*");
  if (!name) return "it names no program; start with one, as in git push";
  if (/^\w+=|^-/.test(name)) return "it starts with an assignment or option; start with the program's name";
  return words;
}

export function patternProblem(pattern: string): string | undefined {
  const words = readPattern(pattern);
  return typeof words === "string" ? words : undefined;
}

function fits([head = "", ...pieces]: PatternWord, word: string): boolean {
  const tail = pieces.pop();
  if (tail === undefined) return word === head;
  if (!word.startsWith(head)) return false;
  let at = head.length;
  for (const piece of pieces) {
    const found = word.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return word.length - tail.length >= at && word.endsWith(tail);
}

/** For allow rules and grants: the part certainly starts with these words. */
export function surelyMatches(pattern: string, part: CommandPart): boolean {
  const words = readPattern(pattern);
  if (typeof words === "string" || part.altered) return false;
  for (const { argv, harmless } of part.wrappers) {
    // Whoever allows these two means searching and printing, not everything that they can start.
    const incidental = /^(find|env)$/.test(argv[0]?.value ?? "") && !(words.length > 1 && argv[0]?.value === "env");
    if (!incidental && startsWith(argv, words)) return true;
    if (!harmless) return false;
  }
  return startsWith(part.argv, words);
}

function startsWith(argv: Argument[], words: PatternWord[]): boolean {
  return words.every((word, at) => {
    const arg = argv[at];
    const anyWord = word.length === 2 && word.join("") === "";
    if (arg?.value === undefined) return arg !== undefined && anyWord && at > 0 && at === words.length - 1;
    if (word.length === 1 || (anyWord && at > 0)) return fits(word, arg.value);
    // A wildcard leads neither to a program in another folder nor out of the folder that the word names.
    const strays = at === 0 && arg.value.includes("/") && !word.join("").includes("/");
    return !strays && !arg.value.split("/").includes("..") && fits(word, arg.value);
  });
}

/** For deny and ask rules: the part could be this command. */
export function mayMatch(pattern: string, part: CommandPart): boolean {
  const words = readPattern(pattern);
  if (typeof words === "string") return true;
  return [...part.wrappers, part].some(({ argv }) => resembles(argv, words));
}

/** The part is this command even if its computed words turn out to be harmless. */
export function matchesAsWritten(pattern: string, part: CommandPart): boolean {
  const words = readPattern(pattern);
  if (typeof words === "string") return true;
  const written = (argv: Argument[]) => argv.map(({ text }) => literal(text));
  return [...part.wrappers, part].some(({ argv }) => resembles(written(argv), words));
}

function resembles([program, ...args]: Argument[], [name = [], ...words]: PatternWord[]): boolean {
  if (!program) return false;
  if (program.value === undefined && program.many) return true;
  const base = programName(program.value ?? "");
  const wanted = name.length === 1 ? [programName(name.join(""))] : name;
  const names = [base, base.replace(/(?<=.)@.*|\.exe$/, ""), program.text];
  if (program.value !== undefined && !names.some((each) => fits(wanted, each))) return false;

  const isOption = ([head = ""]: PatternWord) => /^-./.test(head);
  if (!words.filter(isOption).every((option) => mayHaveOption(args, option, base))) return false;
  const [verb, ...others] = words.filter((word) => !isOption(word));
  if (!verb) return true;
  // `curl *` also means a call with nothing but options, such as `curl --url=…`.
  if (others.length === 0 && verb.length === 2 && verb.join("") === "") return args.length > 0;

  // A subcommand has its place. A file, or an option's value, may stand anywhere.
  const floats = FILE_WRITERS.has(base) || /[/.~+]/.test(verb.join("")) || isOption(words[0] ?? []);
  const positions = floats
    ? [...args.keys()]
    : subcommandPositions(args, base === "git" ? gitOptionTakesValue : undefined);
  const synonyms = SCRIPT_RUNNERS.has(base) ? SAME_PACKAGE_VERB.find((set) => set.has(verb.join("*"))) : undefined;
  const start = positions.find((at) => mayFit(verb, args[at]) || synonyms?.has(args[at]?.text ?? ""));
  if (start === undefined) return false;
  const rest = args.slice(args[start]?.many ? start : start + 1);
  return others.every((word) => rest.some((arg) => mayFit(word, arg)));
}

function mayFit(word: PatternWord, arg: Argument | undefined): boolean {
  if (!arg) return false;
  const [head = ""] = word;
  const tidy = (path: string) => path.replace(/^\.\/(?=.)|(?<=.)\/$/g, "");
  if (arg.value !== undefined)
    return fits(word, arg.value) || fits(word.length > 1 ? word : [tidy(head)], tidy(arg.value));
  return word.length > 1 ? mayStartWith(arg, head) : mayBe(arg, head);
}

function mayHaveOption(args: Argument[], option: PatternWord, program: string): boolean {
  if (args.some((arg) => mayFit(option, arg))) return true;
  const text = option.join("*");
  if (option.length > 1 || UNCLUSTERED.has(program)) return false;
  const has = (name: string) => hasOption(args, SAME_OPTION.find((names) => wordSet(names).has(name)) ?? name);
  if (!text.startsWith("--")) return [...text.slice(1)].every((letter) => has(`-${letter}`));
  const [name = "", value] = text.split(/=(.*)/s);
  if (value !== undefined) return has(name) && args.some((arg) => mayBe(arg, value) || arg.text.endsWith(`=${value}`));
  // `--force` also catches `--force-with-lease`.
  return has(name) || args.some(({ prefix }) => prefix.startsWith(`${name}-`));
}
