import { programName, wordSet } from "./arguments.ts";
import { patternOf } from "./grants.ts";
import type { CommandPart } from "./types.ts";

/**
 * Programs that test, check or build a project, and whose arguments are files and options. Any other program may run
 * what its arguments name, as `nodemon`, `parallel` and `tar` do, so it gets no prefix.
 */
const PROJECT_TOOLS = wordSet(`ava jest vitest mocha jasmine uvu tape qunit karma cypress cucumber-js tsd xo
  standard eslint oxlint biome prettier stylelint markdownlint tsc tsgo vue-tsc svelte-check vite webpack esbuild tsup
  next astro pytest unittest nose2 behave mypy pyright ruff black isort flake8 pylint rspec rubocop phpunit phpstan pest
  gofmt golangci-lint staticcheck rustfmt clang-format shellcheck bats`);
/** What follows the name of a script goes to the script, and not to these. */
const SCRIPT_RUNNERS = /^(node|tsx|python[\d.]*|ruby|perl|php|sh|bash|zsh)$/;
const PROJECT_SCRIPT = /^(?![-/~])(?!(.*\/)?(\.\.|node_modules)\/).+\.([cm]?[jt]s|py|rb|pl|php|sh)$/;

/** The first words of a command, which say what runs whatever follows them. Nothing, if no such words are known. */
export function widerPattern(part: CommandPart): string | undefined {
  // `npm exec` takes its own options from after the program's name too, and `--package` chooses what runs.
  if (part.wrappers.some(({ argv }) => programName(argv[0]?.value ?? "") === "npm")) return undefined;
  const length = lengthOfProgram(part.words);
  return length === undefined ? undefined : patternOf(part, part.words.slice(0, length));
}

function lengthOfProgram([path = "", first = "", second = ""]: CommandPart["words"]): number | undefined {
  const name = programName(path);
  if (PROJECT_TOOLS.has(name) || (path.includes("/") && PROJECT_SCRIPT.test(path))) return 1;
  if (SCRIPT_RUNNERS.test(name) && PROJECT_SCRIPT.test(first)) return 2;
  return name.startsWith("python") && first === "-m" && PROJECT_TOOLS.has(second) ? 3 : undefined;
}
