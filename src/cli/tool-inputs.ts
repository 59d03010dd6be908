import { existsSync } from "node:fs";
import { LegatoError } from "../core/errors.ts";
import { suggestion } from "../core/suggestion.ts";
import type { LockEntry } from "../tools/lock/entry.ts";
import type { Input } from "../tools/lock/installer.ts";
import { isWithin, localPath, portablePath } from "../tools/lock/paths.ts";
import { variableValue } from "../tools/lock/secrets.ts";
import { printable } from "../tools/mcp/printable.ts";
import { askLine } from "./ask-line.ts";
import { type Host, screensOf } from "./host.ts";
import { textOf } from "./piped-text.ts";
import { dropTypeAhead } from "./type-ahead.ts";

const LONGEST_VALUE = 16_384;

export interface InputFlags {
  /** Each is `name=value`. */
  set?: string[];
  /** Secrets to take from the environment variables of their names. */
  secret?: string[];
  /** The secret that is piped in. */
  secretStdin?: string;
  /** Ask nothing, even in a terminal. */
  yes?: boolean;
}

export interface Answers {
  settings: LockEntry["settings"];
  secrets: Record<string, string>;
  /** The files and folders that the settings name, as the lock holds them. The tools need them granted. */
  paths: string[];
}

/** What an entry had before. Its secrets depend on the new settings, which may name another host. */
export interface Previous {
  settings: Answers["settings"];
  secretsFor(settings: Answers["settings"]): Answers["secrets"];
}

/**
 * The values of a release's inputs: from the flags, else from `previous`, else from the user. No secret is taken from
 * the environment unless the user says so, since the publisher chooses the names, and could name any key of theirs.
 */
export async function askInputs(
  host: Host,
  request: { root: string; inputs: Input[]; flags: InputFlags; previous?: Previous; writable?: string[] },
): Promise<Answers> {
  const { root, inputs, flags, previous, writable = [] } = request;
  const form = new Form(host, root, writable);
  const given = await fromFlags(host, inputs, flags);
  const canAsk = Boolean(host.stdin.isTTY && host.stderr.isTTY) && !flags.yes;
  const answers: Answers = { settings: {}, secrets: {}, paths: [] };
  const missing: Input[] = [];
  const answer = async (input: Input, before: Answers["settings"] = {}) => {
    const kept = Object.hasOwn(before, input.name) ? [before[input.name] ?? []].flat() : [];
    let values = given.get(input.name)?.map((value) => form.accepted(input, value));
    if (!values && stillFit(input, kept)) values = kept;
    // An update asks only for what it cannot do without.
    if (!values && canAsk && (!previous || input.required)) values = await form.ask(input);
    values ??= defaultOf(input) === undefined ? [] : [defaultOf(input) as string];

    const [first] = values;
    if (first === undefined) missing.push(...(input.required ? [input] : []));
    else if (input.secret) answers.secrets[input.name] = first;
    else answers.settings[input.name] = input.repeated ? values : first;
    if (input.format === "filepath" && !input.secret) answers.paths.push(...values);
  };
  for (const input of inputs) if (!input.secret) await answer(input, previous?.settings);
  const saved = previous?.secretsFor(answers.settings);
  for (const input of inputs) if (input.secret) await answer(input, saved);
  if (missing.length > 0) throw new LegatoError("usage", howToGive(missing));
  return answers;
}

/** A path is granted once it is named, so only the user may name one. */
function defaultOf(input: Input): string | undefined {
  return input.secret || input.format === "filepath" || input.default === "" ? undefined : input.default;
}

function stillFit(input: Input, values: string[]): boolean {
  const isRightCount = input.repeated ? values.length > 0 : values.length === 1;
  return isRightCount && values.every((value) => !problemWith(input, value));
}

function problemWith({ choices, format, secret }: Input, value: string): string | undefined {
  if (value === "") return "cannot be empty. Give a value";
  if (value.length > LONGEST_VALUE) return `is longer than ${LONGEST_VALUE} characters. Give a shorter value`;
  if (value.includes("\0")) return "holds a NUL character. Remove it";
  if (secret) return undefined;
  if (choices?.length && !choices.includes(value)) return `must be one of: ${printable(choices.join(", "), 300)}`;
  if (format === "number" && !/^-?\d+(\.\d+)?$/.test(value)) return "must be a number, in plain digits";
  return format === "boolean" && !["true", "false"].includes(value) ? "must be true or false" : undefined;
}

function howToGive(missing: Input[]): string {
  const names = missing.map(({ name }) => printable(name, 60));
  const flags = missing.map(({ secret, format }, index) =>
    secret ? `--secret ${names[index]}` : `--set ${names[index]}=<${format === "filepath" ? "path" : "value"}>`,
  );
  const aboutSecrets = missing.some(({ secret }) => secret)
    ? " --secret reads the environment variable of that name, and --secret-stdin reads a pipe."
    : "";
  return `It needs ${names.join(", ")}. Add ${flags.join(" ")}.${aboutSecrets}`;
}

/** No message repeats a value: it may be a secret that was put in the wrong place. */
async function fromFlags(host: Host, inputs: Input[], flags: InputFlags): Promise<Map<string, string[]>> {
  const given = new Map<string, string[]>();
  const refuse = (message: string) => new LegatoError("usage", message);
  const inputNamed = (name: string, flag: string) => {
    const secret = flag !== "--set";
    const input = inputs.find((each) => each.name === name);
    if (input?.secret === secret) return input;
    if (input?.secret)
      throw refuse(`${name} is a secret, and others can read a command line. Use --secret ${name} or --secret-stdin.`);
    if (input) throw refuse(`${name} is a setting, not a secret. Use --set ${name}=<value>.`);
    const known = inputs.filter((each) => each.secret === secret).map((each) => each.name);
    const hint = known.length > 0 ? printable(suggestion(name, known), 400) : "It has none, so leave the flag out.";
    throw refuse(
      secret ? `${flag} takes the name of one of its secrets. ${hint}` : `It has no setting ${name}. ${hint}`,
    );
  };

  for (const pair of flags.set ?? []) {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined || value === undefined) throw refuse("--set takes a name and a value: --set name=value.");
    const input = inputNamed(name, "--set");
    if (given.has(name) && !input.repeated) throw refuse(`${name} takes one value. Set it once.`);
    given.set(name, [...(given.get(name) ?? []), value]);
  }
  for (const name of flags.secret ?? []) {
    const value = variableValue(host.env, inputNamed(name, "--secret").name);
    if (!value) throw refuse(`The environment variable ${name} is not set. Set it, or use --secret-stdin ${name}.`);
    given.set(name, [value]);
  }
  if (flags.secretStdin !== undefined) {
    const { name } = inputNamed(flags.secretStdin, "--secret-stdin");
    if (host.stdin.isTTY) throw refuse("--secret-stdin reads a pipe. Leave it out to type the secret unseen.");
    let text = "";
    for await (const piece of textOf(host.stdin, "The piped secret")) text += piece;
    given.set(name, [text.trim()]);
  }
  return given;
}

/** Checks values, and asks for them on the terminal. */
class Form {
  private hasAsked = false;

  constructor(
    private readonly host: Host,
    private readonly root: string,
    /** The folders in which the server may itself create what a setting names. */
    private readonly writable: string[],
  ) {}

  /** The value as it is kept. */
  accepted(input: Input, value: string): string {
    const problem = problemWith(input, value);
    if (problem) throw new LegatoError("usage", `${printable(input.name, 60)} ${problem}.`);
    if (input.format !== "filepath" || input.secret) return value;
    const place = { root: this.root, env: this.host.env };
    const path = portablePath(value, place);
    if (isWithin(path, this.writable) || existsSync(localPath(path, place))) return path;
    throw new LegatoError("usage", `${localPath(path, place)} does not exist. Create it, or name another path.`);
  }

  async ask(input: Input): Promise<string[]> {
    const { host } = this;
    const { err } = screensOf(host);
    if (!this.hasAsked) await dropTypeAhead(host.stdin);
    this.hasAsked = true;

    const name = printable(input.name, 60);
    const fallback = defaultOf(input);
    if (input.description) err.line(`${name}: ${printable(input.description, 300)}`, "dim");
    const inShell = input.secret ? variableValue(host.env, input.name) : undefined;
    if (inShell && /^y(es)?$/i.test(await askLine(host, `Give it the ${name} of your environment? [y/N] `)))
      return [inShell];

    const values: string[] = [];
    while (input.repeated || values.length === 0) {
      const hints = values.length > 0 ? ["another, or Enter to go on"] : hintsFor(input, fallback);
      const prompt = `${name}${hints.length > 0 ? ` (${hints.join("; ")})` : ""}: `;
      const typed = await askLine(host, prompt, { secret: input.secret });
      if (typed === "" && values.length > 0) break;
      if (typed === "" && fallback !== undefined) return [fallback];
      if (typed === "" && !input.required) break;
      try {
        values.push(this.accepted(input, typed));
      } catch (error) {
        if (!(error instanceof LegatoError)) throw error;
        err.line(error.message, "red");
      }
    }
    return values;
  }
}

function hintsFor({ secret, required, choices, format }: Input, fallback: string | undefined): string[] {
  const hints = [
    secret ? "secret, not shown" : format === "filepath" && "a path, which it will be granted",
    choices?.length ? printable(choices.join(", "), 200) : format === "boolean" && "true, false",
    fallback === undefined ? !required && "Enter to skip" : `Enter for ${printable(fallback, 200)}`,
  ];
  return hints.filter((hint) => typeof hint === "string");
}
