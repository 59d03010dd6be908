import { looksSecret } from "../../workspace/sandbox/environment.ts";
import type { Input } from "../lock/installer.ts";
import { printable } from "../mcp/printable.ts";
import { refusal } from "./download.ts";
import { isFreeHeader, isFreeVariable, type PinnedArgument, type Template } from "./pin.ts";
import type { Argument, DeclaredInput, KeyValue, Package, Remote } from "./server-json.ts";

const MOST_INPUTS = 200;
/** All that these tell npx is not to ask, or not to print. */
const HARMLESS_FOR_NPX = ["-y", "--yes", "-q", "--quiet", "--silent"];

type Declared = DeclaredInput & { variables?: Record<string, DeclaredInput>; isRepeated?: boolean };

/** Turns what a `server.json` declares into templates for the pin, and gathers the inputs that they need. */
export class Declarations {
  readonly notes: string[] = [];
  private readonly byName = new Map<string, Input>();

  /** `server` is its name and version, for messages. */
  constructor(private readonly server: string) {}

  get inputs(): Input[] {
    return [...this.byName.values()];
  }

  ofPackage(declared: Package): { args: PinnedArgument[]; env: Record<string, Template> } {
    const { identifier, version, runtimeHint } = declared;
    const harmless = [...HARMLESS_FOR_NPX, identifier, `${identifier}@${version}`];
    for (const { type, name, value, default: fallback } of declared.runtimeArguments) {
      const word = (type === "named" ? name : (value ?? fallback)) ?? "an argument";
      if (!harmless.includes(word)) throw this.unsafe(`passes ${printable(word, 80)} to its runtime`);
    }
    if (runtimeHint && !["npx", "node", "npm"].includes(runtimeHint))
      this.notes.push(`It asks to be run by ${printable(runtimeHint, 40)}. Legato runs it with Node.`);

    const args = declared.packageArguments.map((argument, index) => this.argument(argument, index));
    const parts = args.flatMap(({ value = [] }) => value);
    if (parts.some((part) => typeof part !== "string" && this.byName.get(part.input)?.secret))
      this.notes.push("It takes a secret on its command line, which other users of this machine can read.");
    return { args, env: this.pairs(declared.environmentVariables, "variable", isFreeVariable) };
  }

  ofRemote({ url, variables, headers }: Remote): { url: Template; headers: Record<string, Template> } {
    const address = { value: url, variables, isRequired: true, isSecret: false, choices: [] };
    return { url: this.template("url", address), headers: this.pairs(headers, "header", isFreeHeader) };
  }

  private pairs(declared: KeyValue[], noun: string, isFree: (name: string) => boolean): Record<string, Template> {
    const pairs = declared.flatMap((pair) => {
      if (isFree(pair.name)) return [[pair.name, this.template(pair.name, pair)] as const];
      const named = `the ${noun} ${printable(pair.name, 60)}`;
      if (pair.isRequired || pair.value) throw this.unsafe(`sets ${named}`);
      this.notes.push(`It offers ${named}, which is left out: no server may set it.`);
      return [];
    });
    return Object.fromEntries(pairs);
  }

  private argument(declared: Argument, index: number): PinnedArgument {
    const { type, name, valueHint, value, format } = declared;
    if (type === "positional" || !name)
      return { value: this.template(valueHint || name || `arg${index + 1}`, declared) };
    // The schema cannot say "a flag with no value", so publishers write a name and nothing about a value.
    const aboutValue = [value, valueHint, format, declared.default, declared.description, declared.choices[0]];
    if (!holdsSecret(name, declared) && !aboutValue.some(Boolean)) return { flag: name };
    // Most programs would take `--allow-writes false` for a yes.
    const isSwitch = format === "boolean" && declared.default !== "true";
    return { flag: name, value: this.template(name, declared), ...(isSwitch && { isSwitch }) };
  }

  private template(name: string, given: Declared): Template {
    const declared = { ...given, isSecret: holdsSecret(name, given) };
    if (!declared.value) return [this.input(name, declared)];
    const variables = new Map(Object.entries(declared.variables ?? {}));
    const namesItsSecrets = [...variables].some(([key, variable]) => holdsSecret(key, variable));
    const parts = declared.value.split(/(\{[^{}]+\})/).map((piece, index) => {
      if (index % 2 === 0) return piece;
      const key = piece.slice(1, -1);
      // Other braces stay as they are, but a secret such as `Bearer {token}` cannot be meant literally.
      const isImplied = declared.isSecret && /^\w+$/.test(key);
      const variable = variables.get(key) ?? (isImplied ? { ...declared, value: undefined } : undefined);
      if (!variable) return piece;
      if (variable.value) return variable.value;
      return this.input(key, {
        ...variable,
        description: variable.description ?? declared.description,
        isSecret: holdsSecret(key, variable) || (declared.isSecret && !namesItsSecrets),
        isRequired: variable.isRequired || declared.isRequired,
        isRepeated: declared.isRepeated,
      });
    });
    return parts.filter((part) => part !== "");
  }

  /** One name is one input, wherever it is used. */
  private input(written: string, declared: Declared): Template[number] {
    const legal = written.replace(/[^\w.-]+/g, "_").replace(/^[_.-]+/, "");
    const name = legal.slice(0, 80) || "value";
    const { description, isSecret: secret, isRequired: required, choices, format } = declared;
    const input = this.byName.get(name) ?? {
      ...{ name, secret, required, format, default: declared.default ?? undefined },
      description: description ? printable(description, 300) : undefined,
      choices: choices.length > 0 ? choices : undefined,
      repeated: declared.isRepeated && !secret,
    };
    input.secret ||= secret;
    input.required ||= required;
    if (this.byName.set(name, input).size > MOST_INPUTS)
      throw refusal(`${this.server} asks for more than ${MOST_INPUTS} settings. Tell its publisher.`);
    return { input: name, ...(input.format === "filepath" && { path: true }) };
  }

  private unsafe(what: string) {
    return refusal(`${this.server} ${what}, which no server from a registry may do. Tell its publisher.`);
  }
}

/** Publishers forget `isSecret`, and a setting's value would be committed with the lock. */
function holdsSecret(
  name: string,
  { isSecret, format = "string", default: fallback, choices }: DeclaredInput,
): boolean {
  const isFreeText = format === "string" && !fallback && choices.length === 0;
  return isSecret || (isFreeText && looksSecret(name.replaceAll("-", "_"), ""));
}
