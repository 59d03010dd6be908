import type { Argument, CommandAnalysis, CommandPart, Conduct, Folders, Traits, Wrapping } from "./types.ts";

const MAX_FINDINGS = 12;
const MAX_QUOTED = 80;

/** What a command can change for the ones after it. A subshell gets a copy. */
export interface ShellState {
  folders: Folders;
  /** Where the last command led, if it was a `cd` and succeeded. */
  arrived?: Folders;
  altered: boolean;
  /** Functions and aliases. */
  defined: ReadonlySet<string>;
}

/** Where in the command line a piece stands. */
export interface Scope {
  shell: ShellState;
  /** The text that node positions refer to. */
  source: string;
  /** How many scripts and wrappers enclose it. */
  depth: number;
  /** It may be run by dash, which reads some Bash syntax another way. */
  plainSh: boolean;
  wrappers: Wrapping[];
  /** What those wrappers add to each command. */
  added: Conduct[];
  /** The package scripts being read, to stop at a cycle. */
  scripts: string[];
  from?: CommandPart;
  /** What is known of standard input. */
  input?: { text?: string; exact?: boolean; downloaded?: boolean };
}

export const subshell = (scope: Scope, changes?: Partial<ShellState>): Scope => ({
  ...scope,
  shell: { ...scope.shell, ...changes },
});

/** Collects parts, and sums them up. */
export class Report {
  readonly parts: CommandPart[] = [];
  readonly #notes = new Map<CommandPart, string[]>();
  #unanalysable: string | undefined;

  giveUp(reason: string): void {
    this.#unanalysable ??= excerpt(reason, 200);
  }

  add(text: string, argv: Argument[], conduct: Conduct, scope: Scope): CommandPart {
    const conducts = [...scope.added, conduct];
    const { altered } = scope.shell;
    const readOnly = !altered && conducts.every((each) => each.readOnly);
    const part: CommandPart = {
      text,
      words: argv.map(({ value }) => value),
      argv,
      wrappers: scope.wrappers,
      writes: [],
      reads: [],
      altered,
      ...(scope.from && { from: scope.from }),
      ...sum(conducts),
      readOnly,
      programReadOnly: readOnly,
      safeToRetry: !altered && conducts.every((each) => each.readOnly || each.safeToRetry),
    };
    this.parts.push(part);
    this.#notes.set(part, []);
    for (const { note } of conducts) if (note) this.note(part, note);
    if (altered && argv.length > 0) this.note(part, "may not be the usual program, or may load other code");
    return part;
  }

  note(part: CommandPart, note: string): void {
    this.#notes.get(part)?.push(note);
  }

  finish(): CommandAnalysis {
    const unanalysable = this.#unanalysable;
    const telling = this.parts.toSorted((a, b) => Number(b.destroys) - Number(a.destroys));
    const lines = [...new Set(telling.flatMap((part) => this.#describe(part)))];
    const findings = lines.slice(0, MAX_FINDINGS);
    if (lines.length > MAX_FINDINGS) findings.push(`and ${lines.length - MAX_FINDINGS} more`);
    const traits = sum(this.parts);
    if (unanalysable === undefined) return { ...traits, parts: this.parts, findings };
    return {
      ...traits,
      readOnly: false,
      safeToRetry: false,
      parts: this.parts,
      unanalysable,
      findings: [unanalysable, ...findings],
    };
  }

  #describe(part: CommandPart): string[] {
    const notes = new Set(this.#notes.get(part));
    if (part.installs) notes.add("installs or removes packages");
    if (part.changesLockfile) notes.add("may change the lockfile");
    if (part.usesNetwork) notes.add("uses the network");
    for (const path of part.writes) notes.add(`writes ${path === undefined ? "to a computed path" : excerpt(path)}`);
    const trail: string[] = [];
    for (let step: CommandPart | undefined = part; step; step = step.from) trail.unshift(excerpt(step.text));
    return notes.size > 0 ? [`${trail.join(" → ")}: ${[...notes].join("; ")}`] : [];
  }
}

function sum(all: Conduct[]): Traits {
  return {
    readOnly: all.every((each) => each.readOnly),
    installs: all.some((each) => each.installs),
    usesNetwork: all.some((each) => each.usesNetwork),
    changesLockfile: all.some((each) => each.changesLockfile),
    destroys: all.some((each) => each.destroys),
    safeToRetry: all.every((each) => each.safeToRetry),
  };
}

function excerpt(text: string, limit = MAX_QUOTED): string {
  const line = text
    .slice(0, limit)
    .replace(/\s+/g, " ")
    .replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, "\uFFFD");
  return text.length > limit ? `${line}…` : line;
}
