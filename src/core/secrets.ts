import { credentialsInContext, credentialsInEnvironment, type NamedSecret, suspectsInContext } from "./credentials.ts";
import type { Environment } from "./environment.ts";
import { LegatoError } from "./errors.ts";
import { isObject } from "./json.ts";
import { FormIndex, formsOf, type Match, SHORTEST_FORM } from "./secret-forms.ts";

const MOST_RUN_SECRETS = 100;
const LONGEST_SECRET = 16_000;
export const SECRET_NAME = /^[A-Za-z_][\w.-]{0,99}$/;

/** Formats that are a credential whoever owns them. */
const FORMATS: Record<string, RegExp> = {
  // A page of a file may stop before the key does.
  private_key:
    /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?=[\s\S]{0,200}?[A-Za-z0-9+/]{40})(?:[\s\S]{0,16000}?-----END [A-Z ]{0,30}PRIVATE KEY-----|[\s\S]{0,8000})/g,
  api_key: /\b(?:sk-(?:ant|proj|or)-[\w-]{24,300}|sk-[A-Za-z0-9]{32,300}|[sr]k_live_\w{20,300}|AIza[\w-]{35})/g,
  callback_token: /lgcb_[\w-]{1,1000}\.[\w-]{43}/g,
  access_token:
    /\b(?:gh[pousr]_[A-Za-z0-9]{36,300}|github_pat_\w{40,300}|glpat-[\w-]{20,300}|xox[abps]-[\w-]{24,300}|npm_[A-Za-z0-9]{36})/g,
};

/** These are known even after the run whose secret they stood for, since its history may still hold them. */
const OF_A_RUN = /\[secret:(?:(?:run|context)\.[^\]\n]{1,100}|context)\]/;

/** Keeps credentials out of what the model reads and the journal stores. */
export class Secrets {
  private readonly values = new Set<string>();
  private readonly placeholders = new Set(Object.keys(FORMATS).map(placeholderOf));
  private readonly index = new FormIndex();
  private context: unknown;
  private find?: () => NamedSecret[];

  /**
   * `named` are secrets whatever they are called; of `env`, only the variables that are named like one. Those of
   * `outer` are masked too, and it never learns of these.
   */
  constructor(
    env: Environment,
    named: Record<string, string | undefined> = {},
    private readonly outer?: Secrets,
  ) {
    this.add([...credentialsInEnvironment(env), ...Object.entries(named)]);
  }

  /** These secrets and one run's, which are forgotten with it. */
  forRun(given: Record<string, string>, context: unknown): Secrets {
    const own = new Secrets({}, {}, this);
    own.add(Object.entries(given).map(([name, value]) => [`run.${name}`, value]));
    own.context = context;
    own.searchContext();
    return own;
  }

  /** For secrets that keep changing. `find` is asked at each `searchContext`. */
  follow(find: () => NamedSecret[]): this {
    this.find = find;
    this.add(find());
    return this;
  }

  /** Called again whenever a tool has run, since it may have put a fresh token there, or read one. */
  searchContext(): void {
    this.add([...credentialsInContext(this.context), ...(this.find?.() ?? [])]);
    this.outer?.searchContext();
  }

  add(secrets: (NamedSecret | [string, undefined])[]): void {
    for (const [name, given] of secrets) {
      // One that was read from a file ends in a line break, which whoever uses it drops.
      const value = given?.trim() ?? "";
      if (value.length < SHORTEST_FORM || this.values.has(value)) continue;
      this.values.add(value);
      this.placeholders.add(placeholderOf(name));
      for (const form of formsOf(value)) this.index.add(form, placeholderOf(name));
    }
  }

  mask(text: string): string {
    let [masked, end] = ["", 0];
    // Secrets that overlap become one placeholder, so that no part of either is left.
    for (const { from, to, placeholder } of this.matchesIn(text).sort((a, b) => a.from - b.from || b.to - a.to)) {
      if (from >= end) masked += text.slice(end, from) + placeholder;
      end = Math.max(end, to);
    }
    return Object.entries(FORMATS).reduce(
      (rest, [name, format]) => rest.replace(format, placeholderOf(name)),
      masked + text.slice(end),
    );
  }

  /** An error tends to quote the token that was refused, whatever the context calls it, and no work depends on its words. */
  maskError(message: string): string {
    const wider = new Secrets({}, {}, this);
    wider.add(suspectsInContext(this.context));
    return wider.mask(message);
  }

  /** Writing a placeholder back would destroy the secret that it stands for. */
  placeholderIn(text: string): string | undefined {
    if (!text.includes("[secret:")) return undefined;
    const own = [...this.placeholders].find((placeholder) => text.includes(placeholder));
    return own ?? this.outer?.placeholderIn(text) ?? OF_A_RUN.exec(text)?.[0];
  }

  private matchesIn(text: string): Match[] {
    return this.index.matchesIn(text).concat(this.outer?.matchesIn(text) ?? []);
  }
}

export function placeholderOf(name: string): string {
  return `[secret:${name}]`;
}

/** No message shows a value. */
export function checkRunSecrets(given: unknown = {}): Record<string, string> {
  const refuse = (problem: string) => new LegatoError("usage", `secrets: ${problem}.`);
  if (!isObject(given) || given instanceof Map) throw refuse("give an object that maps names to values");
  if (Object.keys(given).length > MOST_RUN_SECRETS) throw refuse(`a run can have up to ${MOST_RUN_SECRETS}`);
  for (const [name, value] of Object.entries(given)) {
    if (!SECRET_NAME.test(name)) throw refuse("a name has up to 100 letters, digits and _ . -, and no digit first");
    if (!canBeMasked(value)) throw refuse(`${name} ${SECRET_RULE}`);
  }
  return given as Record<string, string>;
}

export const SECRET_RULE = `must be text of ${SHORTEST_FORM} to ${LONGEST_SECRET} characters, so that it can be masked`;

export function canBeMasked(value: unknown): value is string {
  return typeof value === "string" && value.trim().length >= SHORTEST_FORM && value.length <= LONGEST_SECRET;
}

export function lackingSecrets(needed: string[] = [], given: string[] = []): string[] {
  return needed.filter((name) => !given.includes(name));
}

/** A tool that finds its secret gone may fail, or fall back on someone else's. */
export function checkSecretsGiven(session: string, needed?: string[], given?: string[]): void {
  const lacking = lackingSecrets(needed, given);
  if (lacking.length === 0) return;
  const remedy = "They are not stored, so give them again as secrets.";
  throw new LegatoError("usage", `The run in session ${session} had the secrets ${lacking.join(", ")}. ${remedy}`);
}
