import { LegatoError } from "../core/errors.ts";
import { suggestion } from "../core/suggestion.ts";
import { serverPromptWords } from "../core/wording/mcp-content.ts";
import type { Attachment } from "../workspace/attachments.ts";

/** A prompt that an MCP server offers. Its descriptions are the server's own text. */
export interface PromptInfo {
  /** As `server:prompt`. */
  name: string;
  description: string;
  arguments: { name: string; description?: string; required: boolean }[];
}

export interface SourcePrompt extends PromptInfo {
  get(args: Record<string, string>, signal: AbortSignal): Promise<Attachment[]>;
}

/** What `run` takes. The server's text is attached, so that it never counts as the user's own words. */
export interface FilledPrompt {
  prompt: string;
  attachments: Attachment[];
}

/** Throws, with the usage, unless `args` are those that the prompt takes. */
export async function fillPrompt(
  prompt: SourcePrompt,
  args: Record<string, string>,
  signal: AbortSignal,
): Promise<FilledPrompt> {
  const refuse = (problem: string) =>
    new LegatoError("usage", `${problem} Use /${`${prompt.name} ${usageOf(prompt)}`.trim()}.`);
  for (const [name, value] of Object.entries(args)) {
    if (!prompt.arguments.some((known) => known.name === name)) throw refuse(`There is no argument ${name}.`);
    if (typeof value !== "string") throw refuse(`The argument ${name} must be text.`);
  }
  const missing = prompt.arguments.find(({ name, required }) => required && !Object.hasOwn(args, name));
  if (missing) throw refuse(`The argument ${missing.name} is missing.`);
  const attachments = await prompt.get(args, signal);
  return { prompt: serverPromptWords.request(prompt.name, Object.values(args)), attachments };
}

export function promptNamed(prompts: SourcePrompt[], name: string): SourcePrompt {
  const found = prompts.find((prompt) => prompt.name === name);
  if (found) return found;
  const names = prompts.map((prompt) => prompt.name);
  const remedy = names.length > 0 ? suggestion(name, names) : "No MCP server offers any.";
  throw new LegatoError("usage", `There is no prompt ${name}. ${remedy}`);
}

export function usageOf(prompt: PromptInfo): string {
  return prompt.arguments.map(({ name, required }) => (required ? `<${name}>` : `[${name}]`)).join(" ");
}

/** The words after a command, in the order of the prompt's arguments. Quotes join words, and the last takes the rest. */
export function argumentsIn(prompt: PromptInfo, typed: string): Record<string, string> {
  const args: [string, string][] = [];
  let rest = typed.trim();
  for (const [at, { name }] of prompt.arguments.entries()) {
    if (rest === "") break;
    const isLast = at === prompt.arguments.length - 1;
    const [whole = "", quoted, bare] = (isLast ? /^(?:"([^"]*)"$|(.+))/s : /^(?:"([^"]*)"|(\S+))\s*/).exec(rest) ?? [];
    args.push([name, quoted ?? bare ?? ""]);
    rest = rest.slice(whole.length);
  }
  if (rest !== "") throw new LegatoError("usage", `/${prompt.name} takes nothing after it.`);
  return Object.fromEntries(args);
}
