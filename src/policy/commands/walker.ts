import { createRequire } from "node:module";
import type { AndOr, Assignment, Command, CommandArgument, Pipeline, Redirection, SyntaxNode } from "unbash";
import { computed, literal, toArgument } from "./arguments.ts";
import { type Evaluation, evaluationIn, isNumber } from "./arithmetic.ts";
import { bashMayDiffer, readsOtherwiseInDash } from "./dialects.ts";
import { eitherOf } from "./folders.ts";
import { deferred, invoke, MAX_DEPTH, type Walk } from "./invocation.ts";
import { applyRedirects, inputOf } from "./redirects.ts";
import { Report, type Scope, subshell } from "./report.ts";
import type { AnalysisOptions, Argument, CommandAnalysis, Folders } from "./types.ts";
import { altersPrograms, isSetByShell } from "./variables.ts";

/** Both count nested scripts and package scripts too. */
const MAX_CHARACTERS = 200_000;
const MAX_NODES = 20_000;
const MAX_NESTING = 200;

// Loaded on first use: policy files need the patterns at start-up, but only a command needs the parser.
export const loadParser = () => createRequire(import.meta.url)("unbash") as typeof import("unbash");

class OverLimit extends Error {}

/** Visits every node of a script, so that no construct can hide a command, and follows the shell's state. */
export class Walker implements Walk {
  readonly report = new Report();
  readonly readFile: AnalysisOptions["readFile"];
  readonly #textVariables = new Set<string>();
  readonly #evaluations: (Evaluation & { text: string; scope: Scope })[] = [];
  #parser: ReturnType<typeof loadParser> | undefined;
  #characters = 0;
  #nodes = 0;
  #nesting = 0;

  constructor({ readFile, shell }: AnalysisOptions) {
    this.readFile = readFile;
    if (shell === "other") this.report.giveUp("the shell is not a POSIX shell");
  }

  analyse(source: string): CommandAnalysis {
    const shell = { folders: ["."], altered: false, defined: new Set<string>() };
    try {
      this.script(source, { shell, source, depth: 0, plainSh: false, wrappers: [], added: [], scripts: [] });
    } catch (error) {
      this.report.giveUp(error instanceof OverLimit ? error.message : `the command cannot be parsed: ${error}`);
    }
    // Judged last, because a loop can assign to a variable after the line that evaluates it.
    for (const { text, scope, variables, unknown } of this.#evaluations) {
      if (unknown || variables.some((name) => this.#textVariables.has(name) || isSetByShell(name))) {
        this.report.add(text, [], { note: "evaluates computed text, which can run a command" }, scope);
      }
    }
    return this.report.finish();
  }

  script(source: string, scope: Scope): void {
    this.#characters += source.length;
    if (this.#characters > MAX_CHARACTERS) throw new OverLimit(`the command is over ${MAX_CHARACTERS} characters long`);
    if (scope.depth > MAX_DEPTH) throw new OverLimit(`commands nest over ${MAX_DEPTH} deep`);
    if (source.includes("\0")) this.report.giveUp("the command holds a NUL character");
    this.#visit(this.#unbash.parse(source), { ...scope, source });
  }

  readonly holdsText = (variable: string): void => void this.#textVariables.add(variable);

  get #unbash() {
    this.#parser ??= loadParser();
    return this.#parser;
  }

  #visit(node: SyntaxNode, scope: Scope): void {
    if (++this.#nodes > MAX_NODES) throw new OverLimit(`the command has over ${MAX_NODES} pieces`);
    if (++this.#nesting > MAX_NESTING) throw new OverLimit(`the syntax nests over ${MAX_NESTING} deep`);
    const text = scope.source.slice(node.pos, node.end);
    const evaluation = evaluationIn(node);
    if (evaluation) this.#evaluations.push({ ...evaluation, text, scope });
    for (const variable of evaluation?.assigns ?? []) this.#assign(variable, true, text, scope);
    if (scope.plainSh && readsOtherwiseInDash(node)) {
      this.report.add(text, [], { note: "is Bash syntax, which sh may read another way" }, scope);
    }
    const doubt = bashMayDiffer(node, text);
    if (doubt) this.report.giveUp(doubt);
    this.#enter(node, text, scope);
    this.#nesting--;
  }

  #children(node: SyntaxNode, scope: Scope): void {
    this.#unbash.forEachChild(node, (child) => this.#visit(child, scope));
  }

  #enter(node: SyntaxNode, text: string, scope: Scope): void {
    let inner = scope;
    switch (node.type) {
      case "Command":
        this.#command(node, text, scope);
        return;
      case "Pipeline":
        this.#pipeline(node, scope);
        return;
      case "AndOr":
        this.#andOr(node, scope);
        return;
      case "Redirected": {
        for (const redirect of node.redirects) this.#visit(redirect, scope);
        const input = { ...inputOf(node.redirects, scope.input), exact: false };
        this.#redirected(node.redirects, text, scope, () => this.#visit(node.command, { ...scope, input }));
        return;
      }
      case "For":
      case "Select":
        this.#assign(node.name.value, node.wordlist?.every(isNumber) ?? false, text, scope);
        this.#loop(node, scope);
        return;
      case "While":
      case "ArithmeticFor":
        this.#loop(node, scope);
        return;
      case "Function": {
        scope.shell.defined = new Set([...scope.shell.defined, node.name.value]);
        const body = deferred(scope);
        this.#visit(node.body, body);
        // Bash calls some functions by itself, such as command_not_found_handle.
        this.report.add(text, [], { note: "defines a function" }, scope);
        scope.shell.altered ||= body.shell.altered;
        if (body.shell.arrived) scope.shell.folders = [undefined];
        return;
      }
      case "Script":
        if (node.errors?.[0]) this.report.giveUp(`the command cannot be parsed: ${node.errors[0].message}`);
        inner = { ...scope, source: node.source ?? scope.source };
        break;
      case "CommandExpansion":
      case "ProcessSubstitution":
      case "ArithmeticCommandExpansion":
        if (!node.script) this.report.giveUp("a substitution cannot be parsed");
        // `${ …; }` runs in this very shell.
        if (!text.startsWith("${")) inner = subshell({ ...scope, input: undefined });
        break;
      case "Coproc":
        if (node.name) this.#assign(node.name.value, true, text, scope);
        inner = subshell(scope);
        break;
      case "Subshell":
        inner = subshell(scope);
        break;
      case "Statement":
        if (node.background) inner = subshell(scope);
        break;
      case "FileDescriptorVariable":
        this.#assign(node.name, true, text, scope);
        break;
      case "ParameterExpansion":
        if (node.operation?.type === "Default" && node.operation.operator.endsWith("=")) {
          this.#assign(node.parameter, isNumber(node.operation.operand), text, scope);
        }
        break;
    }
    this.#children(node, inner);
  }

  #assign(variable: string, numeric: boolean, text: string, scope: Scope): void {
    if (!numeric) this.holdsText(variable);
    if (!altersPrograms(variable, false)) return;
    scope.shell.altered = true;
    this.report.add(text, [], { note: "changes what later commands run or load" }, scope);
  }

  #command(node: Command, text: string, scope: Scope): void {
    const first = this.report.parts.length;
    this.#children(node, scope);
    const downloads = this.#usedNetworkSince(first);
    const assignments = node.prefix.filter((item) => item.type === "Assignment");
    const holdsNumber = ({ value }: Assignment) => value.type === "Word" && isNumber(value);

    this.#redirected(node.redirects, text, scope, () => {
      if (!node.name) {
        for (const each of assignments) this.#assign(each.name, holdsNumber(each), text, scope);
        return;
      }
      for (const each of assignments) if (!holdsNumber(each)) this.holdsText(each.name);
      const input = inputOf(node.redirects, scope.input);
      let inner: Scope = { ...scope, input: downloads ? { ...input, downloaded: true } : input };
      const alters = assignments.some(({ name }) => altersPrograms(name, true));
      if (alters) inner = subshell(inner, { altered: true });
      invoke({ text, argv: [node.name, ...node.args].map(argumentOf), downloads }, inner, this);
      if (!alters) return;
      scope.shell.folders = inner.shell.folders;
      // An assignment before a special builtin outlasts it.
      scope.shell.altered ||= /^([:.]|eval|exec|export|readonly|set|source|trap|unset)$/.test(node.name.value);
    });
  }

  /** Runs `body`, and puts the redirects on the first part that it adds, or on one of their own. */
  #redirected(redirects: readonly Redirection[], text: string, scope: Scope, body: () => void): void {
    const first = this.report.parts.length;
    const { folders } = scope.shell;
    body();
    if (redirects.length === 0) return;
    const part = this.report.parts[first] ?? this.report.add(text, [], { readOnly: true }, scope);
    applyRedirects(part, redirects, folders, this.report);
  }

  #pipeline({ commands }: Pipeline, scope: Scope): void {
    const first = this.report.parts.length;
    let { input } = scope;
    for (const command of commands) {
      this.#visit(command, commands.length > 1 ? subshell({ ...scope, input }) : scope);
      input = { text: printedBy(command), downloaded: input?.downloaded || this.#usedNetworkSince(first) };
    }
  }

  /** A `cd` may fail, so only the commands that `&&` ties to it are sure of their folder. */
  #andOr({ commands, operators }: AndOr, scope: Scope): void {
    const { shell } = scope;
    let anywhere: Folders = shell.folders;
    for (const [at, command] of commands.entries()) {
      const { arrived } = shell;
      this.#visit(command, scope);
      anywhere = eitherOf(anywhere, shell.folders);
      const moved = command.type === "Command" && command.name?.value === "cd" && shell.arrived !== arrived;
      if (operators[at] !== "&&") shell.folders = anywhere;
      else if (moved && shell.arrived && operators[at - 1] !== "||") shell.folders = shell.arrived;
    }
  }

  /** A body that changes the shell is read again, as its later passes would find things. */
  #loop(node: SyntaxNode, scope: Scope): void {
    const first = this.report.parts.length;
    const before = { ...scope.shell };
    this.#children(node, scope);
    const { shell } = scope;
    const moved = shell.arrived !== before.arrived;
    if (!moved && shell.altered === before.altered && shell.defined === before.defined) return;
    this.report.parts.length = first;
    if (moved) shell.folders = [undefined];
    this.#children(node, scope);
  }

  #usedNetworkSince(first: number): boolean {
    return this.report.parts.slice(first).some(({ usesNetwork }) => usesNetwork);
  }
}

function argumentOf(word: CommandArgument): Argument {
  if (word.type === "Word") return toArgument(word);
  const value = word.value.type === "Word" && !word.index ? toArgument(word.value).value : undefined;
  return value === undefined ? computed(word.text, `${word.name}=`) : literal(`${word.name}=${value}`);
}

/** Roughly what `echo`, `printf` or `cat <<EOF` sends down a pipe. */
function printedBy(node: SyntaxNode): string | undefined {
  if (node.type !== "Command") return undefined;
  if (node.name?.value === "cat") return inputOf(node.redirects, undefined)?.text;
  if (node.name?.value !== "echo" && node.name?.value !== "printf") return undefined;
  const words = node.args.map((word) => argumentOf(word).text).filter((word) => !/^(-[neE]+|%s(\\n)?)$/.test(word));
  return words.join(" ").replaceAll("\\n", "\n");
}
