import type { ProjectCheck } from "../project-checks.ts";

export const FILES = "{files}";

/** Well below what a command line may hold, and what policy will analyse. */
const MOST_BYTES_OF_NAMES = { posix: 32_000, cmd: 6000 };

/** Why file names cannot safely be put in this command, if they cannot. Quoting protects a name only as a word of its own. */
export function placeholderProblem(run: string): string | undefined {
  if (/(?<!\$)\{(file|path|paths|filename|staged_files|\s+files\s*|files\s+)\}|\$\{files\}|\{\{files\}\}/i.test(run))
    return `has a placeholder that is not known. Write ${FILES}`;
  if (!run.includes(FILES)) return undefined;
  const unquoted = run.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"/gs, "_");
  const leadUp = unquoted.slice(0, unquoted.lastIndexOf(FILES));
  const asArguments = unquoted.match(/(?<=[^\s;&|(<>][ \t]+)\{files\}(?=[\s;&|)]|$)/g) ?? [];
  const isPlain = asArguments.length === run.split(FILES).length - 1 && !/['"`]|<<|(^|\s)#[^\n]*$/.test(leadUp);
  return isPlain
    ? undefined
    : `has no plain place for the file names. Write ${FILES} as an argument of its own, outside any quotes or comment`;
}

export function commandFor({ run, shell }: ProjectCheck, files: string[]): string {
  return run.replaceAll(FILES, () => files.map((file) => quoted(file, shell)).join(" "));
}

/** As many of these files, from the first, as one command can take. */
export function firstBatch({ shell }: ProjectCheck, files: string[]): string[] {
  let bytes = 0;
  const end = files.findIndex((file) => {
    bytes += Buffer.byteLength(quoted(file, shell)) + 1;
    return bytes > MOST_BYTES_OF_NAMES[shell];
  });
  return end < 0 ? files : files.slice(0, Math.max(1, end));
}

/** To many programs, a leading `-`, `+`, `@` or `!` means something other than a file. */
function quoted(file: string, shell: ProjectCheck["shell"]): string {
  const path = /^[\p{L}\d_.]/u.test(file) ? file : `./${file}`;
  if (/^[\w./@+-]+$/.test(path)) return path;
  // A name on Windows cannot hold a double quote, but cmd expands %NAME% even inside them.
  return shell === "cmd" ? `"${path.replaceAll("%", '"^%"')}"` : `'${path.replaceAll("'", "'\\''")}'`;
}
