import { propertiesOf } from "../arguments.ts";
import type { SessionContext } from "../context.ts";
import { ToolError } from "../errors.ts";
import type { CallState } from "../journal/entities.ts";
import { canonicalJson, isObject, type Json, type JsonObject } from "../json.ts";
import { REDACTED } from "../redaction.ts";
import type { Tool } from "../tool.ts";
import { callWords } from "../wording/calls.ts";

/** An earlier call's input, for its tool's `reconcile` or `undo`. */
export interface StoredInput {
  input: unknown;
  /** The arguments that are no longer known in full. Reading a part that is gone throws. */
  lost: string[];
  /** Throws if such a part has been read, since a tool that caught the error has answered without it. */
  checkUnread(): void;
}

export function holdsRedacted(value: Json): boolean {
  return JSON.stringify(value).search(REDACTED) >= 0;
}

/** Redacted values outlive neither their process nor, for long, their run. The tool must then do without them. */
export async function storedInput(
  { redactor }: SessionContext,
  call: CallState,
  tool: Tool,
  args: JsonObject,
): Promise<StoredInput> {
  const revealed = redactor.reveal(args);
  if (!holdsRedacted(revealed))
    return { input: await tool.validate(structuredClone(revealed)), lost: [], checkUnread() {} };

  let missed: ToolError | undefined;
  const refuse = (name: string): never => {
    missed ??= new ToolError(callWords.valueGone(name));
    throw missed;
  };
  const checkUnread = () => {
    if (missed) throw new ToolError(missed.message, { outcome: "unknown" });
  };
  const trap = (holder: object, key: string, name: string) =>
    Object.defineProperty(holder, key, { enumerable: true, configurable: true, get: () => refuse(name) });
  const trapWithin = (holder: object, prefix: string) => {
    for (const [key, value] of Object.entries(holder)) {
      if (typeof value === "string" && holdsRedacted(value)) trap(holder, key, prefix + key);
      else if (typeof value === "object" && value !== null) trapWithin(value, `${prefix}${key}.`);
    }
  };

  // The schema cannot parse arguments with a hole in them, so only those that it left as they were can be given again.
  const known = withDefaults(tool, revealed);
  const reshaped = call.intent?.reshaped;
  if (!reshaped) {
    const all = () => refuse("its input");
    return { input: new Proxy({}, { get: all, has: all, ownKeys: all }), lost: Object.keys(known), checkUnread };
  }
  const input = structuredClone(known);
  trapWithin(input, "");
  for (const name of reshaped) trap(input, name, name);
  return {
    input,
    lost: [...reshaped, ...Object.keys(known).filter((name) => holdsRedacted(known[name] ?? null))],
    checkUnread,
  };
}

/**
 * The arguments that the schema changed or added, other than by a default. Their values cannot be stored, as they may
 * be made from a redacted one. Nothing, if the input is not a plain object.
 */
export function reshapedIn(tool: Tool, revealed: JsonObject, input: unknown): string[] | undefined {
  if (!isPlainObject(input)) return undefined;
  const known = withDefaults(tool, revealed);
  const isSame = (name: string) =>
    isPlainData(input[name]) && canonicalJson(input[name]) === canonicalJson(known[name]);
  return Object.keys({ ...propertiesOf(tool.schema), ...input }).filter((name) => !isSame(name));
}

function withDefaults({ schema }: Tool, args: JsonObject): JsonObject {
  const defaults = Object.entries(propertiesOf(schema)).flatMap(([name, property]) =>
    isObject(property) && property.default !== undefined ? [[name, property.default]] : [],
  );
  return { ...Object.fromEntries(defaults), ...args };
}

/** A date has the same JSON as the text that it was parsed from, and is not the same value. */
function isPlainData(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return typeof value !== "bigint" && typeof value !== "function";
  return (Array.isArray(value) || isPlainObject(value)) && Object.values(value).every(isPlainData);
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  return isObject(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}
