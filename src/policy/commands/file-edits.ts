import { isSystemProgram, programName, wordSet } from "./arguments.ts";
import { given, hasOption, operandsOf, parseOptions } from "./options.ts";
import type { CommandAnalysis, CommandPart } from "./types.ts";

const QUIET_WRITERS = wordSet("rm rmdir unlink mv cp ln mkdir touch chmod truncate install tee");
const QUIET_GIT = wordSet("add mv restore apply");
const IN_PLACE_OPTIONS = "-i? --in-place? -e= --expression= -f= --file= -E -r -n -p -s -z -0?";

/** What a command that only changes files names. A path is as it was written, so it may be relative to a `cd`. */
export interface FileEdits {
  paths: string[];
  /** Files that are edited in place. A pattern that matches no line leaves one as it was, and exits with 0. */
  inPlace: string[];
}

/**
 * Nothing, unless the command is there only to change files, so that its silent success tells its writer nothing.
 * This decides when a model hears of a result. It never decides what is allowed.
 */
export function fileEditsOf({ parts, unanalysable }: CommandAnalysis): FileEdits | undefined {
  const changesFiles = (part: CommandPart) => part.writes.length > 0 || isWriter(part);
  const last = parts.at(-1);
  // A command that ends by reading was run for what it prints.
  if (unanalysable || !last || !changesFiles(last)) return undefined;
  if (!parts.every((part) => !part.usesNetwork && (part.programReadOnly || isWriter(part)))) return undefined;
  const operands = ({ argv }: CommandPart) => operandsOf(argv.slice(1)).map(({ value }) => value);
  return {
    paths: [...parts.flatMap(({ writes }) => writes), ...parts.filter(isWriter).flatMap(operands)].flatMap(
      (path) => path ?? [],
    ),
    inPlace: parts.filter(editsInPlace).flatMap(filesOf),
  };
}

function isWriter(part: CommandPart): boolean {
  const name = programOf(part);
  if (name === "git") return QUIET_GIT.has(part.words[1] ?? "");
  if (name === "find") return part.words.some((word) => word === "-delete" || word === "-exec");
  return QUIET_WRITERS.has(name) || editsInPlace(part);
}

function editsInPlace(part: CommandPart): boolean {
  return /^(sed|perl)$/.test(programOf(part)) && hasOption(part.argv.slice(1), "-i --in-place");
}

/** Those that are written out. Behind `find` or `xargs`, or with an option that is not listed here, none is known. */
function filesOf(part: CommandPart): string[] {
  const parsed = part.wrappers.length === 0 && parseOptions(part.argv.slice(1), IN_PLACE_OPTIONS);
  if (!parsed) return [];
  const hasScriptOption = given(parsed, "-e --expression -f --file").length > 0;
  return parsed.operands.slice(hasScriptOption ? 0 : 1).flatMap(({ value }) => value ?? []);
}

function programOf({ words: [program = ""], altered }: CommandPart): string {
  return !altered && isSystemProgram(program) ? programName(program) : "";
}
