import { applyEdits, type JSONPath, modify, type ParseError, parse, printParseErrorCode } from "jsonc-parser";
import { LegatoError } from "../core/errors.ts";
import { isObject, type JsonObject } from "../core/json.ts";
import type { Agent } from "./event.ts";

// An agent's settings are edited as text, which keeps the user's comments, order and layout.

/** The settings with these hooks, by event, in place of any that Legato had there. */
export function withHooks(file: string, text: string, agent: Agent, hooks: Record<string, JsonObject>): string {
  let result = withoutHooks(file, text.trim() === "" ? "{}\n" : text, agent);
  for (const [event, hook] of Object.entries(hooks)) result = edited(result, ["hooks", event, -1], { hooks: [hook] });
  return result;
}

/** The settings without Legato's hooks, and without the lists that held only those. */
export function withoutHooks(file: string, text: string, agent: Agent): string {
  const isOurs = (hook: unknown) =>
    isObject(hook) && new RegExp(`(legato|cli\\.js)['"]? hook ${agent.name}( |$)`).test(String(hook.command));
  const events = eventsIn(file, text);
  for (const [event, groups] of Object.entries(events)) {
    for (const [index, group] of groups.entries()) {
      const hooks: unknown[] = isObject(group) && Array.isArray(group.hooks) ? group.hooks : [];
      if (!hooks.some(isOurs)) continue;
      const path = ["hooks", event, index, "hooks", hooks.findIndex(isOurs)];
      const depth = hooks.length > 1 ? 5 : groups.length > 1 ? 3 : Object.keys(events).length > 1 ? 2 : 1;
      return withoutHooks(file, edited(text, path.slice(0, depth), undefined), agent);
    }
  }
  return text;
}

function eventsIn(file: string, text: string): Record<string, unknown[]> {
  const errors: ParseError[] = [];
  const settings: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
  const refuse = (problem: string) =>
    new LegatoError("usage", `${file} ${problem}. Correct it first. Nothing was changed.`);
  const [error] = errors;
  if (error)
    throw refuse(
      `is not JSON: ${printParseErrorCode(error.error)} on line ${text.slice(0, error.offset).split("\n").length}`,
    );
  if (!isObject(settings)) throw refuse("does not hold an object");
  const { hooks = {} } = settings;
  if (!isObject(hooks)) throw refuse('has a "hooks" that is not an object');
  const wrong = Object.keys(hooks).find((event) => /^[A-Z]/.test(event) && !Array.isArray(hooks[event]));
  if (wrong) throw refuse(`has a ${wrong} under "hooks" that is not a list`);
  return Object.fromEntries(
    Object.entries(hooks).map(([event, groups]) => [event, Array.isArray(groups) ? groups : []]),
  );
}

function edited(text: string, path: JSONPath, value: unknown): string {
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent[0] === " " ? indent.length : 4 };
  return applyEdits(text, modify(text, path, value, { formattingOptions }));
}
