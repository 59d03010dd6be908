import {
  type ElicitationAnswer,
  type ElicitationRequest,
  expectedOf,
  type FormField,
  type FormValue,
  problemWith,
} from "../core/elicitation.ts";
import { oneLine } from "../core/text.ts";
import { printable } from "../tools/mcp/printable.ts";
import type { Screen } from "./host.ts";

/** How the plain command line and the interactive screen each ask. Both give nothing if the user backs out. */
export interface Asker {
  screen: Screen;
  /** Gives the index of a label. Enter alone picks `usual`. */
  choose(title: string, labels: string[], usual?: number): Promise<number | undefined>;
  text(title: string): Promise<string | undefined>;
  /** For a screen that breaks a long link over lines. */
  copy?(text: string): void;
}

const CANCELLED = Symbol("cancelled");
const REFUSALS = ["Decline", "Dismiss without answering"];

/** Shows an MCP server's form or link, and gets the answer. Nothing is sent before the user has seen all of it. */
export async function askElicitation(request: ElicitationRequest, asker: Asker): Promise<ElicitationAnswer> {
  const { screen } = asker;
  const refusal = (picked: number | undefined, decline: number): ElicitationAnswer => ({
    action: picked === decline ? "decline" : "cancel",
  });
  screen.line(`The MCP server ${request.server} asks, during ${request.call} ${request.tool}:`, "bold");
  for (const line of request.message.split("\n")) screen.line(`  │ ${line}`);

  if (request.mode === "url") {
    screen.line(`It wants you to open a page at ${new URL(request.url).host}. Open it only if you trust that site:`);
    screen.line(request.url, "cyan");
    const labels = ["Yes, go on", ...REFUSALS, ...(asker.copy ? ["Copy the link"] : [])];
    for (;;) {
      const picked = await asker.choose("Did you open it?", labels);
      if (picked !== 3) return picked === 0 ? { action: "accept" } : refusal(picked, 1);
      asker.copy?.(request.url);
      screen.line("The link was sent to your terminal's clipboard.", "dim");
    }
  }

  screen.line("Your answers go to that server. Never give it a password or a key.", "dim");
  const values = new Map(request.fields.map((field) => [field, field.default]));
  const first = await asker.choose("Answer it?", [values.size > 0 ? "Fill in the form" : "Accept", ...REFUSALS]);
  if (first !== 0) return refusal(first, 1);
  while (values.size > 0) {
    for (const [field, current] of values) {
      const value = await askField(field, current, asker);
      if (value === CANCELLED) return { action: "cancel" };
      values.set(field, value);
    }
    screen.line("Your answers:", "bold");
    for (const [field, value] of values) screen.line(`  ${field.title}: ${shown(field, value)}`);
    const picked = await asker.choose(`Send these to ${request.server}?`, ["Send", "Change them", ...REFUSALS]);
    if (picked === 0) break;
    if (picked !== 1) return refusal(picked, 2);
  }
  const given = [...values].flatMap(([{ name }, value]) => (value === undefined ? [] : [[name, value] as const]));
  return { action: "accept", content: Object.fromEntries(given) };
}

async function askField(field: FormField, current: FormValue | undefined, asker: Asker) {
  const { screen } = asker;
  const { type, choices = [], description, required } = field;
  const title = `${oneLine(field.title, 60)}${required ? "" : " (optional)"}`;
  if (description) screen.line(`${field.title}: ${description}`, "dim");

  if (type === "boolean" || (type === "string" && choices.length > 0)) {
    const options: (FormValue | undefined)[] = type === "boolean" ? [true, false] : choices.map(({ value }) => value);
    if (!required && field.default === undefined) options.push(undefined);
    const usual = options.indexOf(current);
    const labels = options.map((option) => shown(field, option));
    const picked = await asker.choose(title, labels, usual < 0 ? undefined : usual);
    return picked === undefined ? CANCELLED : options[picked];
  }

  for (const [at, choice] of choices.entries()) screen.line(`  ${at + 1}. ${choice.title}`);
  const takes = type === "array" ? "numbers from the list, with commas" : expectedOf(field);
  const kept = current === undefined ? "" : ` [${oneLine(shown(field, current), 60)}]`;
  for (;;) {
    const typed = await asker.text(`${title}, ${takes}${kept}`);
    if (typed === undefined) return CANCELLED;
    const value = typed === "" ? current : parsed(field, typed);
    const problem = problemWith(field, value);
    if (!problem) return value;
    screen.line(printable(`${field.title} ${problem}.`, 300), "red");
  }
}

function parsed({ type, choices = [] }: FormField, typed: string): FormValue {
  if (type !== "array") return type === "string" ? typed : Number(typed);
  return [...new Set(typed.match(/[^\s,]+/g)?.map((word) => choices[Number(word) - 1]?.value ?? word))];
}

function shown(field: FormField, value: FormValue | undefined): string {
  if (value === undefined) return "(left out)";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value)) return value.map((each) => shown(field, each)).join(", ");
  return field.choices?.find((choice) => choice.value === value)?.title ?? String(value).replaceAll("\n", "␊");
}
