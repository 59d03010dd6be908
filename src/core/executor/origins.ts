import type { Call } from "../journal/call.ts";
import type { Input } from "../journal/sources.ts";
import { leavesOf } from "../redaction.ts";
import { invalid } from "../refusals.ts";
import { isUntrusted, MOST_TARGET_VALUES, schemasAt, type Target, valuesAt } from "../targets.ts";
import { isChild } from "../task-ids.ts";
import { gives, keyOf, passageWith, spellingsOf, wordsOf } from "../value-matching.ts";
import { targetWords } from "../wording/targets.ts";
import type { GateContext } from "./context.ts";
import type { Prepared } from "./prepare.ts";
import { callAt, resultOf, textsOfInput, updateIndex } from "./source-reading.ts";

const MOST_CONTEXT_VALUES = 10_000;

type Finding = Omit<Target, "name" | "argument" | "value">;

/** One session to search, as far as the call that is judged or the task that leads to it. */
interface Scope {
  context: GateContext;
  call: Call;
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
  for (let scope: Scope | undefined = { context, call }; scope; scope = scope.context.parent) {
    await updateIndex(scope.context);
    scopes.push(scope);
  }
  const ofContext = keysIn(context.forTools.context);
  // A question stands until it is answered, whatever has been said or approved since.
  const asked = call.approval?.circumstances?.targets?.filter(isUntrusted) ?? [];
  const targets: Target[] = [];
  for (const target of values) {
    const { name, value } = target;
    const defaults = schemasAt(tool.schema, name.split(".")).flatMap((schema) => leavesOf(schema.default ?? null));
    const finding =
      asked.find((one) => one.name === name && one.argument === target.argument && one.value === value) ??
      firstIn(scopes, (scope) => fromPeople(scope, value)) ??
      fromApplication(context, ofContext, defaults, value) ??
      firstIn(scopes, (scope) => fromInputs(scope, value, "application", ["instructions"])) ??
      fromFields(scopes, value) ??
      (await fromText(scopes, value));
    targets.push({ ...target, ...finding });
  }
  return targets;
}

/** The same as the journal may hold them. A passage may show any part of a redacted argument, so it is left out. */
export function storableTargets({ redactor, secrets }: GateContext, prepared: Prepared, targets: Target[]): Target[] {
  if (prepared.revealed === prepared.args) return targets.map((one) => ({ ...one, value: secrets.mask(one.value) }));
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
      : { ...target, value: redactor.mask(secrets.mask(value)) };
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

function fromPeople(scope: Scope, value: string): Finding | undefined {
  const { context, call } = scope;
  const spellings = spellingsOf(value);
  if (context.given?.userText?.some((text) => gives(spellings, text))) return { origin: "user", source: "prompt" };
  // A sub-agent's prompt was written by a model.
  const said = fromInputs(
    scope,
    value,
    "user",
    isChild(context.lease.session) ? ["note"] : ["prompt", "steer", "note"],
  );
  if (said) return said;
  for (const key of spellings.map(keyOf))
    for (const place of context.sources.index.inputValues.find([key])) {
      const input = context.sources.inputs[place] as Input;
      // A call's own approval does not change why it had to ask.
      if (input.source !== "approval" || input.call !== call.id) return findingOf(context, "user", input);
    }
  return undefined;
}

/**
 * Only what came before the call counts. Otherwise a user who asked "who is that?" about a waiting call's recipient
 * would thereby release it.
 */
function fromInputs(
  { context, call }: Scope,
  value: string,
  origin: Target["origin"],
  sources: Input["source"][],
): Finding | undefined {
  for (const spelling of spellingsOf(value))
    for (const place of context.sources.index.inputWords.find(wordsOf(spelling))) {
      const input = context.sources.inputs[place] as Input;
      if (input.after >= call.number) break;
      if (!sources.includes(input.source) || isAboutQuestion(context, input, value)) continue;
      const text = textsOfInput(input).find((one) => (origin === "text" ? passageWith : gives)([spelling], one));
      if (text === undefined) continue;
      return { ...findingOf(context, origin, input), ...(origin === "text" && passageOf(context, spelling, text)) };
    }
  return undefined;
}

/** A note that repeats the target which it was asked about most likely says why not. */
function isAboutQuestion({ calls, redactor }: GateContext, input: Input, value: string): boolean {
  const asked = input.source === "note" && calls.get(input.call).approval?.args;
  return asked ? leavesOf(redactor.reveal(asked)).some((text) => gives(spellingsOf(value), text)) : false;
}

function findingOf({ calls }: GateContext, origin: Target["origin"], input: Input): Finding {
  const { source } = input;
  if ("call" in input) return { origin, source, call: input.call, tool: calls.get(input.call).approval?.tool };
  return "run" in input ? { origin, source, run: input.run } : { origin, source, tool: input.tool };
}

function fromApplication(
  { principal, given }: GateContext,
  ofContext: Set<string>,
  defaults: string[],
  value: string,
): Finding | undefined {
  const spellings = spellingsOf(value);
  const isAmong = (keys: Set<string>) => spellings.some((spelling) => keys.has(keyOf(spelling)));
  const source =
    (isAmong(keysIn([principal.user, principal.tenant])) && "principal") ||
    (isAmong(ofContext) && "context") ||
    (defaults.includes(value) && "default") ||
    (given?.instructions?.some((text) => gives(spellings, text)) && "instructions");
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
  // A tool that is given a bare address may answer with a whole URL.
  const words = wordsOf(value.replace(/^(https?:\/\/(www\.)?|mailto:|tel:)/i, ""));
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
    const found = fromInputs(scope, value, "text", ["attachment", "provider"]) ?? (await fromResults(scope, value));
    if (found) return placed(found, scope, scopes);
  }
  return { origin: "none" };
}

async function fromResults({ context, call }: Scope, value: string): Promise<Finding | undefined> {
  for (const spelling of spellingsOf(value))
    for (const step of context.sources.index.resultWords.find(wordsOf(spelling))) {
      const from = callAt(context, step);
      const { texts } = from.number < call.number ? await resultOf(context, from) : {};
      const text = texts?.find((one) => passageWith([spelling], one));
      if (text !== undefined) return { ...returnedBy(from, "text"), ...passageOf(context, spelling, text) };
    }
  return undefined;
}

function returnedBy({ id, tool, settlement }: Call, origin: Target["origin"]): Finding {
  return { origin, source: "result", call: id, tool: settlement?.tool ?? tool };
}

/** The text is masked before it is cut, which could leave half of a secret. */
function passageOf({ redactor, secrets }: GateContext, value: string, text: string): Pick<Target, "passage"> {
  const mask = (plain: string) => redactor.mask(secrets.mask(plain));
  return { passage: passageWith([value, mask(value)], mask(text)) };
}
