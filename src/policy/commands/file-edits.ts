import { isSystemProgram, programName, wordSet } from "./arguments.ts";
import { hasOption, operandsOf } from "./options.ts";
import type { CommandAnalysis, CommandPart } from "./types.ts";

const QUIET_WRITERS = wordSet("rm rmdir unlink mv cp ln mkdir touch chmod truncate install tee");
const QUIET_GIT = wordSet("add mv restore apply");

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
    inPlace: parts.filter(editsInPlace).flatMap(({ words, wrappers }) => (wrappers.length === 0 && words.at(-1)) || []),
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

function programOf({ words: [program = ""], altered }: CommandPart): string {
  return !altered && isSystemProgram(program) ? programName(program) : "";
}
