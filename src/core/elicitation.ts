import { LegatoError } from "./errors.ts";
import { isObject } from "./json.ts";
import { grouped, listOf, oneLine } from "./text.ts";
import type { Principal } from "./tool.ts";

// An elicitation is a question that an MCP server puts to the user in the middle of a call: a form to fill in, or a link
// to open. It has its own callback and records, so that nothing which approves calls can answer one.

export const ELICITATION_LIMITS = {
  perCall: 10,
  waitMs: 15 * 60_000,
  /** The whole question, as JSON. */
  questionChars: 32_000,
  fields: 50,
  valueChars: 10_000,
};

export type FormValue = string | number | boolean | string[];
export type FormValues = Record<string, FormValue>;

export interface FormField {
  name: string;
  title: string;
  description?: string;
  /** An `array` holds any number of its `choices`. */
  type: "string" | "number" | "integer" | "boolean" | "array";
  required: boolean;
  default?: FormValue;
  choices?: { value: string; title: string }[];
  format?: "email" | "uri" | "date" | "date-time";
  /** Bounds on a number, on the length of a text, or on how many choices are picked. */
  min?: number;
  max?: number;
}

/** All but `server` is the server's own text. Show it as plain text. */
export type Elicitation = { server: string; message: string } & (
  | { mode: "form"; fields: FormField[] }
  | { mode: "url"; url: string }
);

export type WaitingElicitation = Elicitation & {
  session: string;
  call: string;
  tool: string;
  /** Counts the call's questions, from 1. */
  number: number;
  expiresAt: number;
};

/** `signal` aborts once an answer is no longer wanted. */
export type ElicitationRequest = WaitingElicitation & { principal: Principal; signal: AbortSignal };

export interface ElicitationAnswer {
  /** `decline` is a no. `cancel` dismisses the question without choosing. */
  action: "accept" | "decline" | "cancel";
  /** The values of a form that is accepted. A field that is left out gets its default. */
  content?: FormValues;
}

/** Gives nothing if there is nobody to ask. */
export type Elicitor = (
  request: ElicitationRequest,
) => ElicitationAnswer | undefined | Promise<ElicitationAnswer | undefined>;

/** Why Legato answered in a person's place. */
export type UnansweredReason = "unattended" | "expired" | "withdrawn" | "stopped" | "invalid" | "too-many";

export interface ElicitationOutcome extends ElicitationAnswer {
  reason?: UnansweredReason;
}

/** How a tool asks. `withdrawn` takes the question back. */
export type Elicit = (question: Elicitation, withdrawn: AbortSignal) => Promise<ElicitationOutcome>;

const isDay = (text: string) => /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;

const FORMATS: Record<NonNullable<FormField["format"]>, { what: string; fits(text: string): boolean }> = {
  email: { what: "an email address", fits: (text) => /^[^\s@]+@[^\s@.]+(\.[^\s@.]+)+$/.test(text) },
  uri: { what: "a URL, such as https://example.com", fits: (text) => URL.canParse(text) && !/\s/.test(text) },
  date: { what: "a date, such as 2026-03-01", fits: isDay },
  "date-time": {
    what: "a date and time, such as 2026-03-01T09:30:00Z",
    fits: (text) =>
      isDay(text.slice(0, 10)) &&
      /^.{10}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(text) &&
      !Number.isNaN(Date.parse(text)),
  },
};

/** What a field takes, in words that follow "must be". */
export function expectedOf({ type, choices, format, min, max }: FormField): string {
  const bounds = [min !== undefined && `at least ${min}`, max !== undefined && `at most ${max}`];
  const range = bounds.filter(Boolean).join(" and ");
  const values = listOf(choices?.map(({ value }) => value) ?? []);
  if (type === "boolean") return "true or false";
  if (type === "array") return `a list of ${range || "any"} of ${values}`;
  if (choices) return `one of ${values}`;
  if (type === "string") return `${format ? FORMATS[format].what : "text"}${range && ` of ${range} characters`}`;
  return `a ${type === "integer" ? "whole " : ""}number${range && ` of ${range}`}`;
}

/** Nothing, if the field takes this value. It never quotes the value. */
export function problemWith(field: FormField, value: unknown): string | undefined {
  if (value === undefined) return field.required ? "is required" : undefined;
  if (typeof value === "string" && value.length > ELICITATION_LIMITS.valueChars)
    return `may have at most ${grouped(ELICITATION_LIMITS.valueChars)} characters`;
  return fits(field, value) ? undefined : `must be ${expectedOf(field)}`;
}

function fits({ type, choices, format, min = -Infinity, max = Infinity }: FormField, value: unknown): boolean {
  const isWithin = (size: number) => size >= min && size <= max;
  const isChoice = (picked: unknown) => !choices || choices.some((choice) => choice.value === picked);
  switch (type) {
    case "boolean":
      return typeof value === "boolean";
    case "number":
      return Number.isFinite(value) && isWithin(value as number);
    case "integer":
      return Number.isInteger(value) && isWithin(value as number);
    case "array":
      return (
        Array.isArray(value) && isWithin(value.length) && value.every(isChoice) && new Set(value).size === value.length
      );
    case "string":
      return (
        typeof value === "string" &&
        isWithin([...value].length) &&
        isChoice(value) &&
        (!format || FORMATS[format].fits(value))
      );
  }
}

/** The answer as the server gets it, with defaults filled in. Throws if it does not fit the question. */
export function checkedAnswer(question: Elicitation, given: unknown): ElicitationAnswer {
  const refuse = (problem: string) => new LegatoError("usage", problem);
  const { action, content = {} } = isObject(given) ? given : {};
  if (action === "decline" || action === "cancel") return { action };
  if (action !== "accept") throw refuse('An answer needs an action: "accept", "decline" or "cancel".');
  if (question.mode === "url") return { action };
  if (!isObject(content)) throw refuse("content must be an object, with a value for each field's name.");

  const values = new Map(Object.entries(content));
  const stray = [...values.keys()].find((name) => !question.fields.some((field) => field.name === name));
  if (stray !== undefined) throw refuse(`The form has no field ${oneLine(stray, 60)}. Leave it out.`);
  const entries = question.fields.flatMap((field) => {
    const value = values.get(field.name) ?? field.default;
    const problem = problemWith(field, value);
    if (problem) throw refuse(`${oneLine(field.name, 60)} ${problem}.`);
    return value === undefined ? [] : [[field.name, value as FormValue] as const];
  });
  return { action, content: Object.fromEntries(entries) };
}
