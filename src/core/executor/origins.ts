import type { Call } from "../journal/call.ts";
import type { Input } from "../journal/sources.ts";
import type { JsonObject } from "../json.ts";
import { leavesOf } from "../redaction.ts";
import { invalid } from "../refusals.ts";
import { isUntrusted, MOST_TARGET_VALUES, schemasAt, type Target, valuesAt } from "../targets.ts";
import { isChild } from "../task-ids.ts";
import { keyOf, Searchable, spellingsOf, wordsOf } from "../value-matching.ts";
import { targetWords } from "../wording/targets.ts";
import type { GateContext } from "./context.ts";
import { maskText } from "./masking.ts";
import type { Prepared } from "./prepare.ts";
import { callAt, resultOf, textsOfInput, updateIndex } from "./source-reading.ts";

const MOST_CONTEXT_VALUES = 10_000;
/** How many results that hold a value's words are read in search of its passage. */
const MOST_RESULTS_READ = 100;

type Finding = Omit<Target, "name" | "argument" | "value">;

/** One session to search, as far as the call that is judged or the task that leads to it. */
interface Scope {
  context: GateContext;
  call: Call;
  /** Its inputs, results and so on, each made ready once for all of the call's values. */
  ready: Map<object, Searchable>;
}

/** Where each of a call's targets came from, with their real values. Nothing, if its tool has none. */
export async function traceTargets(context: GateContext, prepared: Prepared): Promise<Target[] | undefined> {
  const { call, tool, view } = prepared;
  const names = [...new Set([...(tool.targets ?? []), ...(context.policy.targets?.(tool.name) ?? [])])];
  if (names.length === 0) return undefined;
  const values = names.flatMap((name) => {
    const parsed = valuesAt(view.args, name);
    // A schema's transform may have renamed the argument.
    const found =
      parsed.length > 0 ? parsed : valuesAt(context.redactor.reveal(context.requestOf(call, context.tools).args), name);
    return found.map((one) => ({ name, ...one, ...(!tool.targets?.includes(name) && { byRule: true }) }));
  });
  if (values.length > MOST_TARGET_VALUES) throw invalid(targetWords.tooMany(MOST_TARGET_VALUES));

  const scopes: Scope[] = [];
  for (let scope: GateContext["parent"] = { context, call }; scope; scope = scope.context.parent) {
    await updateIndex(scope.context);
    scopes.push({ ...scope, ready: new Map() });
  }
  const ofContext = keysIn(context.forTools.context);
  // A question stands until it is answered, whatever has been said or approved since.
  const asked = call.approval?.circumstances?.targets?.filter(isUntrusted) ?? [];
  const targets: Target[] = [];
  for (const target of values) {
    const { name, value } = target;
    const finding =
      asked.find((one) => one.name === name && one.argument === target.argument && one.value === value) ??
      firstIn(scopes, (scope) => fromPeople(scope, tool.name, value)) ??
      fromApplication(context, ofContext, valuesInSchema(tool.schema, name), value) ??
      firstIn(scopes, (scope) => fromInstructions(scope, value)) ??
      fromFields(scopes, value) ??
      (await fromText(scopes, value));
    targets.push({ ...target, ...finding });
  }
  return targets;
}

/** The same as the journal may hold them. A passage may show any part of a redacted argument, so it is left out. */
export function storableTargets(context: GateContext, prepared: Prepared, targets: Target[]): Target[] {
  const mask = (text: string) => maskText(context, text);
  if (prepared.revealed === prepared.args) return targets.map((one) => ({ ...one, value: mask(one.value) }));
  const stored = new Map(
    [...new Set(targets.map(({ name }) => name))].flatMap((name) =>
      valuesAt(prepared.args, name).map(({ argument, value }) => [argument, value]),
    ),
  );
  return targets.map(({ passage: _, ...target }) => {
    const value = stored.get(target.argument);
    // Where a whole object is redacted, so are its keys.
    return value === undefined
      ? { ...target, argument: target.name, value: targetWords.redacted }
      : { ...target, value: mask(value) };
  });
}

function firstIn(scopes: Scope[], look: (scope: Scope) => Finding | undefined): Finding | undefined {
  for (const scope of scopes) {
    const found = look(scope);
    if (found) return placed(found, scope, scopes);
  }
  return undefined;
}

function placed(found: Finding, scope: Scope, [own]: Scope[]): Finding {
  return scope === own ? found : { ...found, session: scope.context.lease.session };
}

function fromPeople(scope: Scope, tool: string, value: string): Finding | undefined {
  const { context, call } = scope;
  if (gives(scope, context.given?.userText, value)) return { origin: "user", source: "prompt" };
  // A sub-agent's prompt was written by a model.
  const said = fromInputs(
    scope,
    value,
    "user",
    isChild(context.lease.session) ? ["note"] : ["prompt", "steer", "note"],
  );
  if (said) return said;
  for (const key of spellingsOf(value).map(keyOf))
    for (const place of context.sources.index.inputValues.find([key])) {
      const input = context.sources.inputs[place] as Input;
      const found = findingOf(context, "user", input);
      // A yes to blocking an address is no yes to mailing it. Nor does a call's own approval change why it had to ask.
      if (input.source !== "approval" || (found.tool === tool && input.call !== call.id)) return found;
    }
  return undefined;
}

/**
 * Only what came before the call counts. Otherwise a user who asked "who is that?" about a waiting call's recipient
 * would thereby release it.
 */
function fromInputs(scope: Scope, value: string, origin: Target["origin"], sources: Input["source"][]) {
  const { context, call } = scope;
  for (const spelling of spellingsOf(value))
    for (const place of context.sources.index.inputWords.find(wordsOf(spelling))) {
      const input = context.sources.inputs[place] as Input;
      if (input.after >= call.number) break;
      if (!sources.includes(input.source) || mayWarnOf(scope, input, value)) continue;
      const text = searchable(scope, input, () => textsOfInput(input));
      const found = origin === "text" ? passageOf(scope, text, spelling) : text.gives(spelling) && {};
      if (found) return { ...findingOf(context, origin, input), ...found };
    }
  return undefined;
}

/** A note that repeats what it was asked about, or what a tool has returned, most likely says why not to use it. */
function mayWarnOf({ context: { calls, redactor, sources } }: Scope, input: Input, value: string): boolean {
  if (input.source !== "note") return false;
  const words = wordsOfAddress(value);
  const asked = new Set(leavesOf(redactor.reveal(calls.get(input.call).approval?.args ?? {})).flatMap(wordsOf));
  return words.every((word) => asked.has(word)) || !sources.index.resultWords.find(words).next().done;
}

/** Without its scheme, since the same address is written both ways. */
function wordsOfAddress(value: string): string[] {
  return wordsOf(value.replace(/^(https?:\/\/(www\.)?|mailto:|tel:)/i, ""));
}

function valuesInSchema(schema: JsonObject, name: string): string[] {
  const schemas = [name, `${name}.0`].flatMap((path) => schemasAt(schema, path.split(".")));
  return schemas.flatMap((one) => leavesOf([one.default ?? null, one.const ?? null, one.enum ?? null]));
}

function fromInstructions(scope: Scope, value: string): Finding | undefined {
  if (gives(scope, scope.context.given?.instructions, value)) return { origin: "application", source: "instructions" };
  return fromInputs(scope, value, "application", ["instructions"]);
}

function gives(scope: Scope, texts: string[] | undefined, value: string): boolean {
  return texts !== undefined && spellingsOf(value).some((one) => searchable(scope, texts, () => texts).gives(one));
}

function searchable({ ready }: Scope, key: object, texts: () => string[]): Searchable {
  const found = ready.get(key) ?? new Searchable(texts());
  ready.set(key, found);
  return found;
}

function findingOf({ calls }: GateContext, origin: Target["origin"], input: Input): Finding {
  const { source } = input;
  if ("call" in input)
    return {
      origin,
      source,
      call: input.call,
      tool: calls.get(input.call).approval?.tool ?? calls.get(input.call).intent?.tool,
    };
  return "run" in input ? { origin, source, run: input.run } : { origin, source, tool: input.tool };
}

function fromApplication(
  { principal }: GateContext,
  ofContext: Set<string>,
  ofSchema: string[],
  value: string,
): Finding | undefined {
  const spellings = spellingsOf(value);
  const isAmong = (keys: Set<string>) => spellings.some((spelling) => keys.has(keyOf(spelling)));
  const source =
    (isAmong(keysIn([principal.user, principal.tenant])) && "principal") ||
    (isAmong(ofContext) && "context") ||
    (ofSchema.includes(value) && "schema");
  return source ? { origin: "application", source } : undefined;
}

/** The whole strings and numbers in the host's context. Instances inside it, such as a database's client, are not data. */
function keysIn(root: unknown): Set<string> {
  const [keys, seen] = [new Set<string>(), new Set([root])];
  for (const value of seen) {
    if (["string", "number", "bigint"].includes(typeof value) || value instanceof URL) keys.add(keyOf(String(value)));
    if (typeof value !== "object" || value === null) continue;
    const isList = Array.isArray(value) || value instanceof Set || value instanceof Map;
    const isData = value === root || [Object.prototype, null].includes(Object.getPrototypeOf(value));
    // Descriptors, so that no getter runs.
    const own = () => Object.values(Object.getOwnPropertyDescriptors(value)).map((property) => property.value);
    for (const inner of isList ? value.values() : isData ? own() : []) {
      if (seen.size > MOST_CONTEXT_VALUES) break;
      seen.add(inner);
    }
  }
  return keys;
}

/**
 * A field counts only if it came back before any tool had been given the value. After that it may be an echo, from
 * that call or from any later one that reads what it stored.
 */
function fromFields(scopes: Scope[], value: string): Finding | undefined {
  const words = wordsOfAddress(value);
  // From the top session down, which is the order in which they began.
  for (const scope of scopes.toReversed()) {
    const { fields, argumentWords } = scope.context.sources.index;
    const firstGiven = Math.min(
      ...[words, [words.join("")]].map((form) => argumentWords.find(form).next().value ?? Infinity),
    );
    const step = Math.min(...spellingsOf(value).map((spelling) => fields.get(keyOf(spelling)) ?? Infinity));
    const from = step < firstGiven ? callAt(scope.context, step) : undefined;
    if (from && from.number < scope.call.number) return placed(returnedBy(from, "field"), scope, scopes);
    if (firstGiven < Infinity) break;
  }
  return undefined;
}

async function fromText(scopes: Scope[], value: string): Promise<Finding> {
  for (const scope of scopes.toReversed()) {
    const found =
      fromInputs(scope, value, "text", ["attachment", "provider", "result"]) ?? (await fromResults(scope, value));
    if (found) return placed(found, scope, scopes);
  }
  return { origin: "none" };
}

async function fromResults(scope: Scope, value: string): Promise<Finding | undefined> {
  const { context, call, ready } = scope;
  const { resultWords, fields } = context.sources.index;
  let read = 0;
  for (const spelling of spellingsOf(value))
    for (const step of resultWords.find(wordsOf(spelling))) {
      const from = callAt(context, step);
      if (from.number >= call.number) continue;
      if (fields.get(keyOf(spelling)) === step) return { ...returnedBy(from, "text"), source: "echo" };
      // It may be in any of the rest, so it is trusted no more than if it had been found.
      if (++read > MOST_RESULTS_READ) return { origin: "text" };
      const { texts = [] } = ready.has(from) ? {} : await resultOf(context, from);
      const found = passageOf(
        scope,
        searchable(scope, from, () => texts),
        spelling,
      );
      if (found) return { ...returnedBy(from, "text"), ...found };
    }
  return undefined;
}

function returnedBy({ id, tool, settlement }: Call, origin: Target["origin"]): Finding {
  return { origin, source: "result", call: id, tool: settlement?.tool ?? tool };
}

/** Nothing if the value is not in the text. That is masked before it is cut, which could leave half of a secret. */
function passageOf(scope: Scope, text: Searchable, value: string): Pick<Target, "passage"> | undefined {
  if (text.passageWith(value) === undefined) return undefined;
  const mask = (plain: string) => maskText(scope.context, plain);
  const masked = searchable(scope, text, () => [mask(text.text)]);
  return { passage: masked.passageWith(value) ?? masked.passageWith(mask(value)) };
}
