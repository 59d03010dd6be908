import { digest } from "../core/digest.ts";
import { Field, optionName } from "../core/field.ts";
import { CHECK, FORMAT, type ProjectCheck, type ProjectChecks } from "../core/project-checks.ts";
import { pathMatcher } from "../policy/globs.ts";
import { type CheckOptions, readChecks, readFormatters, withFiles } from "../settings/checks.ts";
import type { Defaults } from "../settings/index.ts";
import { checkTools, hasOverlay } from "../tools/command/check-tools.ts";
import type { CommandOptions } from "../tools/command/run-command.ts";
import type { RuntimeOptions } from "./options.ts";

const DEFAULT_TIMEOUT_MS = 120_000;

type Commands = Pick<CommandOptions, "boundaries" | "learned" | "pending"> & Partial<Pick<CommandOptions, "sandbox">>;

/** The checks and formatters of the settings files, then the options' own. Nothing, if there are none. */
export function projectChecksOf(
  options: Pick<RuntimeOptions, "checks" | "formatters">,
  defaults: Defaults,
  { sandbox, ...commands }: Commands,
): ProjectChecks | undefined {
  const own = (key: "checks" | "formatters", read: (field: Field) => CheckOptions[]) => {
    const field = new Field(options[key] ?? null, optionName, [key]);
    const entries = read(field);
    if (entries.length > 0 && !sandbox) field.fail(`${key} need a workspace to run in. Give createRuntime one.`);
    return [...(defaults[key] ?? []), ...entries];
  };
  const formatters = own("formatters", readFormatters).map((entry) => ({ ...entry, run: withFiles(entry.run) }));
  // A command would see only a stand-in for a hidden file.
  const isShown = (path: string) => !commands.boundaries?.hides(path, {});
  const all = [...compiled(FORMAT, formatters, isShown), ...compiled(CHECK, own("checks", readChecks), isShown)];
  if (all.length === 0 || !sandbox) return undefined;
  return {
    all,
    hasOverlay: () => hasOverlay(sandbox),
    tools: (toStart) => checkTools({ ...commands, sandbox }, toStart),
  };
}

/** Entries with the same command are one, so that it runs once however many of them match. */
function compiled(
  tool: ProjectCheck["tool"],
  entries: CheckOptions[],
  isShown: (path: string) => boolean,
): ProjectCheck[] {
  return [...new Set(entries.map(({ run }) => run))].map((run) => {
    const same = entries.filter((entry) => entry.run === run);
    const globs = same.flatMap(({ path }) => path);
    const { covers } = pathMatcher(globs, false);
    return {
      id: digest(`${tool} ${run}`).slice(0, 12),
      tool,
      run,
      shell: process.platform === "win32" ? "cmd" : "posix",
      timeoutMs: Math.max(...same.map(({ timeoutMs = DEFAULT_TIMEOUT_MS }) => timeoutMs)),
      matches: (path) => covers(path) && isShown(path),
    };
  });
}
