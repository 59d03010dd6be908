import { basename, join, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { ancestorsOf } from "../../core/paths.ts";
import type { Boundaries } from "../../core/policy.ts";
import { invalid } from "../../core/refusals.ts";
import { commandWords } from "../../core/wording/commands.ts";
import { isInside, pathFrom, realPath } from "../../system/paths.ts";
import { type Value, valuesIn } from "../../workspace/sandbox/credentials.ts";
import { entriesOf, smallText, statOf } from "../../workspace/sandbox/host-paths.ts";

/** Reading this stands for reading the hidden files in git's history, wherever the repository is. */
const HISTORY = ".git";
const mostReads = 8;
const mostFilesMasked = 200;
/** Reading under these would hand over the machine's processes, devices and services. */
const machinery = ["/proc", "/sys", "/dev", "/run"];

interface Surroundings {
  root: string;
  env: Environment;
  boundaries?: Boundaries;
}

type Words = (string | undefined)[];

/** One simple command, and where its output is redirected. */
export interface Part {
  words: Words;
  writes: Words;
}

/**
 * What a command needs to read that the sandbox keeps from it: the paths that the model `named`, and hidden files that
 * the command plainly loads or redirects to. Links are followed, so that the approver sees what is really opened. A path in the
 * workspace is given from its root, and any other is absolute.
 */
export function requestedReads(named: string | undefined, parts: Part[], place: Surroundings): string[] {
  const { root, env, boundaries } = place;
  const absolute = (path: string) =>
    resolve(
      root,
      path.replace(/^(~|\$HOME)(?=\/|$)/, () => env.HOME ?? "~"),
    );
  const paths = named && statOf(absolute(named)) ? [named] : (named?.split(",").map((path) => path.trim()) ?? []);
  if (paths.length > mostReads) throw invalid(commandWords.tooManyReads(mostReads));
  const given = paths.filter(Boolean).map((path) => {
    const real = realPath(absolute(path));
    if (machinery.some((folder) => isInside(real, folder) || isInside(folder, real)) || statOf(real)?.isSocket())
      throw invalid(commandWords.unreadable(path));
    return absolute(path);
  });
  const loaded = parts
    .flatMap(({ words, writes }) => [...environmentFilesOf(words), ...writes.flatMap((path) => path ?? [])])
    .map(absolute)
    .filter((path) => statOf(path) && boundaries?.hidesByName?.(pathFrom(root, path), {}));

  const isKeptAway = (path: string) =>
    !isInside(realPath(path), root) ||
    path === join(root, HISTORY) ||
    boundaries?.hides(pathFrom(root, path), {}) === true;
  const reads = [...given, ...loaded].filter(isKeptAway).map(realPath);
  // A hidden folder is opened whole or not at all.
  const widened = (path: string) => ancestorsOf(path).find((folder) => boundaries?.hides(folder, {})) ?? path;
  return [...new Set(reads.map((path) => (isInside(path, root) ? widened(pathFrom(root, path)) : path)))];
}

/** As in `node --env-file=.env`, `docker compose --env-file .env`, `dotenv -e .env` and `source .env`. */
function environmentFilesOf(words: Words): string[] {
  return words.flatMap((word = "", index) => {
    const before = words[index - 1] ?? "";
    const isOperand =
      /^--env-file(-if-exists)?$/.test(before) ||
      (index === 1 && (before === "source" || before === ".")) ||
      (words[0] === "dotenv" && before === "-e");
    return isOperand ? word : (/^--env-file(?:-if-exists)?=(.+)/.exec(word)?.[1] ?? []);
  });
}

/** What the hidden files among these paths hold, which the model must not learn from the command that reads them. */
export function hiddenValuesAt(reads: string[], { root, boundaries }: Surroundings): Value[] {
  const values: Value[] = [];
  const paths = reads
    .map((path) => resolve(root, path))
    .filter((path) => path !== join(root, HISTORY))
    .filter((path) => isInside(path, root) || boundaries?.hides(pathFrom(root, path), {}));
  for (const path of paths) {
    if (paths.length > mostFilesMasked) throw invalid(commandWords.tooManyToMask(mostFilesMasked));
    if (statOf(path)?.isDirectory()) paths.push(...entriesOf(path).map(({ name }) => join(path, name)));
    else values.push(...valuesIn(basename(path), smallText(path)));
  }
  return values;
}
