export interface Traits {
  readOnly: boolean;
  installs: boolean;
  usesNetwork: boolean;
  changesLockfile: boolean;
  /** Dangerous enough to ask about even in auto mode. */
  destroys: boolean;
  safeToRetry: boolean;
}

export interface AnalysisOptions {
  shell?: "posix" | "other";
  /** Reads a workspace file, to find the script behind `npm run`. */
  readFile?: (relativePath: string) => string | undefined;
}

export interface CommandAnalysis extends Traits {
  parts: CommandPart[];
  /** Why the command must always ask. `parts` then holds only what could be made out. */
  unanalysable?: string;
  /** Short lines for an approver, free of control characters. */
  findings: string[];
}

export interface CommandPart extends Traits {
  text: string;
  /** After assignments and wrappers are peeled off; undefined is computed. Empty where no program is named. */
  words: (string | undefined)[];
  /** Redirect targets, from the workspace root; undefined is computed. After a `cd` that may fail, both places. */
  writes: (string | undefined)[];
  /** Literal input redirects. */
  reads: string[];
  /** What the name resolves to, or what the program loads, was changed. */
  altered: boolean;
  /** The part whose package script holds this one. */
  from?: CommandPart;
  /** Read-only but for `writes`, as `echo hi > a.txt` is. */
  programReadOnly: boolean;
  /** `words`, with what is known of the computed ones. */
  argv: Argument[];
  /** Outermost first. */
  wrappers: Wrapping[];
}

/** One word as written, and what the shell can make of it. */
export interface Argument {
  /** Undefined if computed. */
  value: string | undefined;
  /** Unquoted, with expansions left as written. */
  text: string;
  /** Every word that it expands to starts with this. */
  prefix: string;
  /** It may expand to several words, or none. */
  many: boolean;
  /** It is computed by file name matching alone. */
  glob: boolean;
}

export interface Wrapping {
  /** The wrapper's whole command line, including what it runs. */
  argv: Argument[];
  /** Whoever allows a command also allows it behind this wrapper. */
  harmless: boolean;
}

/** What a program does. An absent trait is false. */
export interface Conduct extends Partial<Traits> {
  /** For the approver. */
  note?: string;
}

/** Where the shell may be, from the workspace root; undefined is anywhere. */
export type Folders = readonly (string | undefined)[];
