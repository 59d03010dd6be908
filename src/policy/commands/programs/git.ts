import { mayStartWith, wordSet } from "../arguments.ts";
import { given, hasOption, operandsOf, type ParsedOptions, parseOptions, subcommandPositions } from "../options.ts";
import type { Argument, Conduct } from "../types.ts";

const HARMLESS_GLOBALS = "-C= -P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects";
const GLOBALS_WITH_VALUE = wordSet("-C -c --git-dir --work-tree --namespace --config-env --attr-source");

export const gitOptionTakesValue = (option: string): boolean => GLOBALS_WITH_VALUE.has(option);

/** These have hundreds of options, of which a few write or run a program. */
const VIEWERS = wordSet(`status diff log show blame annotate grep shortlog whatchanged describe rev-parse rev-list
  ls-files ls-tree cat-file diff-tree diff-files diff-index merge-base name-rev show-ref show-branch for-each-ref
  count-objects check-ignore check-attr cherry range-diff version`);
const NOT_VIEWING = "--output --ext-diff --open-files-in-pager --show-signature --remerge-diff --filters --help";

const LISTING = `-l --list -i --ignore-case --contains --no-contains --merged --no-merged --points-at= --sort=
  --format= --color? --no-color --column? --no-column`;
const lists = (parsed: ParsedOptions) =>
  parsed.operands.length === 0 ||
  given(parsed, "-l --list --contains --no-contains --merged --no-merged --points-at").length > 0;

/** Subcommands that read in one form and write in another. */
const FORMS = new Map<string, [options: string, reads: (parsed: ParsedOptions) => boolean]>([
  ["branch", [`${LISTING} -a -r -v --all --remotes --verbose --show-current`, lists]],
  ["tag", [`${LISTING} -n?`, lists]],
  ["symbolic-ref", ["-q --quiet --short", ({ operands }) => operands.length === 1 && !operands[0]?.many]],
  ["remote", ["-v --verbose", ({ operands: [verb] }) => !verb || verb.value === "get-url"]],
  ["worktree", ["-v --porcelain", ({ operands: [verb] }) => verb?.value === "list"]],
  ["submodule", ["--recursive", ({ operands: [verb] }) => verb?.value === "status"]],
  ["clean", ["-n --dry-run -d -x -X -f", (parsed) => given(parsed, "-n --dry-run").length > 0]],
]);

const NETWORK = wordSet("clone fetch pull push ls-remote send-email");
const REPEATABLE = wordSet("add fetch ls-remote init");

export function judgeGit(args: Argument[]): Conduct {
  const [verb, ...tail] = parseOptions(args, HARMLESS_GLOBALS, true)?.operands ?? [];
  if (verb?.value !== undefined && reads(verb.value, tail)) return { readOnly: true };

  const [at = args.length] = subcommandPositions(args, gitOptionTakesValue);
  const name = args[at]?.value ?? "";
  const rest = args.slice(at + 1);
  const loss = lossBy(name, rest);
  const updates = /^(remote|submodule)$/.test(name) && rest.some(({ text }) => /^(update|show|prune)$/.test(text));
  return {
    usesNetwork: NETWORK.has(name) || updates,
    destroys: loss !== undefined,
    safeToRetry: verb !== undefined && REPEATABLE.has(name),
    note: loss ?? "may change the repository or run another program",
  };
}

function reads(name: string, args: Argument[]): boolean {
  const first = args[0]?.value;
  if (VIEWERS.has(name)) return views(args) && !(name === "grep" && hasOption(args, "-O"));
  if (name === "stash") return (first === "list" || first === "show") && views(args);
  if (name === "reflog")
    return (args.length === 0 || /^(show$|HEAD$|-)/.test(first ?? "")) && views(args) && !expires(args);
  if (name === "config") return readsConfig(args);
  const form = FORMS.get(name);
  const parsed = form && parseOptions(args, form[0]);
  return parsed !== undefined && form?.[1](parsed) === true;
}

const expires = (args: Argument[]) => args.some(({ text }) => /^(expire|delete|drop|write)$/.test(text));

function views(args: Argument[]): boolean {
  // After an option that takes a value, `--` is that value and ends nothing.
  const valueless = /^([^-]|--(stat|oneline|cached|staged|name-only|name-status|follow)$|-p$|-\d+$|--[\w-]+=)/;
  const end = args.findIndex(
    ({ value }, at) => value === "--" && (at === 0 || valueless.test(args[at - 1]?.prefix ?? "")),
  );
  const beforePaths = end < 0 ? args : args.slice(0, end);
  const mayBeAnyOption = (arg: Argument) =>
    arg.value === undefined && mayStartWith(arg, "-") && !/^--[\w-]+=/.test(arg.prefix);
  return (
    !beforePaths.some(mayBeAnyOption) &&
    !hasOption(
      beforePaths.filter(({ value }) => value !== "--filter"),
      NOT_VIEWING,
    )
  );
}

function readsConfig(args: Argument[]): boolean {
  const getting = "-l --list --get --get-all --get-regexp";
  // Options end at the first operand: `git config a.b --get` stores "--get".
  const parsed = parseOptions(
    args,
    `${getting} --global --local --system --show-origin --show-scope --bool --name-only`,
    true,
  );
  if (!parsed) return false;
  const [key, ...more] = parsed.operands;
  if (more.some((arg) => mayStartWith(arg, "-"))) return false;
  if (given(parsed, getting).length > 0 || /^(get|list)$/.test(key?.value ?? "")) return true;
  return more.length === 0 && key?.value?.includes(".") === true;
}

function lossBy(name: string, args: Argument[]): string | undefined {
  const has = (options: string) => hasOption(args, options);
  const operands = operandsOf(args);
  const verb = operands[0]?.value ?? "";
  const wholeTree = operands.some(
    ({ value, text }) => (value === undefined && text.includes("*")) || /^(\.\.?\/?|:\/|\*)$/.test(text),
  );
  const discards =
    (name === "reset" && has("--hard")) ||
    (name === "clean" && !has("-n --dry-run")) ||
    (name === "checkout" && (wholeTree || has("-f --force"))) ||
    (name === "switch" && has("-f --force --discard-changes")) ||
    (name === "restore" && wholeTree && (!has("-S --staged") || has("-W --worktree"))) ||
    (name === "rm" && wholeTree && !has("--cached")) ||
    (name === "worktree" && verb === "remove" && has("-f --force")) ||
    (name === "stash" && /^(drop|clear)$/.test(verb));
  if (discards) return "discards uncommitted work";
  const forced = has("-f -d --force --force-with-lease --delete --mirror --prune");
  if (name === "push" && (forced || operands.some(({ prefix }) => /^[+:]/.test(prefix)))) {
    return "overwrites or deletes remote history";
  }
  const forgets =
    (name === "branch" && has("-D -M -f --force")) ||
    (name === "reflog" && expires(args)) ||
    (name === "update-ref" && has("-d")) ||
    (name === "gc" && has("--prune")) ||
    /^(prune|filter-branch|filter-repo)$/.test(name);
  return forgets ? "can lose commits" : undefined;
}
