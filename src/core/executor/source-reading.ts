import { type Call, parseOutput } from "../journal/call.ts";
import { readState } from "../journal/checkpoint.ts";
import type { Input } from "../journal/sources.ts";
import { isObject } from "../json.ts";
import { REDACTED } from "../redaction.ts";
import { isChild } from "../task-ids.ts";
import type { Execution } from "../tool.ts";
import { keyOf, Searchable, wordsOf } from "../value-matching.ts";
import type { GateContext, SessionContext } from "./context.ts";
import { maskText } from "./masking.ts";
import { requestIfAny } from "./request.ts";
import { readArtifact } from "./tool-context.ts";

// Reads a session's inputs, arguments and results into its index: each of them once, and only when a call has targets.

/** Of a longer result, only the part that the model was shown is searched, and as text. */
const LONGEST_RESULT_CHARS = 2_000_000;
const LONGEST_FIELD_CHARS = 2048;
const LONGEST_TYPED_CHARS = 200;
const MOST_STORED_FIELDS = 10_000;

export async function updateIndex(session: SessionContext): Promise<void> {
  const { inputs, steps, index } = session.sources;
  for (; index.inputsRead < inputs.length; index.inputsRead++) {
    const input = inputs[index.inputsRead] as Input;
    if (!("values" in input)) index.inputWords.add(index.inputsRead, textsOfInput(input).flatMap(wordsOf));
    else
      index.inputValues.add(
        index.inputsRead,
        textsIn(session.redactor.reveal({ values: input.values }).values).map(keyOf),
      );
  }
  while (index.stepsRead < steps.length) {
    const place = index.stepsRead;
    const call = callAt(session, place);
    const isStart = (steps[place] as number) > 0;
    const given = isStart
      ? argumentsOf(session, call).filter((text) => !wasTyped(session, call, text))
      : await argumentsBelow(session, call.intent?.child);
    const { texts = [], fields = [] } = isStart ? {} : await resultOf(session, call);
    // A call that is judged beside this one may have read the step meanwhile.
    if (index.stepsRead !== place) continue;
    index.argumentWords.add(place, given.flatMap(echoesOf));
    index.resultWords.add(place, texts.flatMap(wordsOf));
    for (const key of fields.map(keyOf)) if (!index.fields.has(key)) index.fields.set(key, place);
    index.stepsRead++;
  }
}

/** A search for a name that the user typed launders nothing, so what it finds is not taken for an echo. */
function wasTyped({ sources, lease }: SessionContext, call: Call, argument: string): boolean {
  if (argument.length > LONGEST_TYPED_CHARS || isChild(lease.session)) return false;
  const place = sources.index.inputWords.find(wordsOf(argument)).next().value;
  const input = sources.inputs[place ?? -1];
  const isTheUsers = input?.source === "prompt" || input?.source === "steer";
  return isTheUsers && input.after < call.number && new Searchable([input.text]).gives(argument);
}

export function callAt({ calls, sources }: SessionContext, step: number): Call {
  return calls.get(`c${Math.abs(sources.steps[step] as number)}`);
}

export function textsOfInput(input: Input): string[] {
  return "text" in input ? [input.text] : "output" in input ? textsIn(input.output) : [];
}

/** All that a settled call returned, and those parts of it that are whole fields. */
export async function resultOf(session: SessionContext, call: Call): Promise<{ texts?: string[]; fields?: string[] }> {
  if (!call.settlement) return {};
  const { artifact, observation, outputChars, isJson, outcome, fields = [] } = call.settlement;
  const whole = (artifact && (await readArtifact(session, artifact))) || observation.slice(0, outputChars);
  if (whole.length > LONGEST_RESULT_CHARS) return { texts: [observation] };
  // Text that happens to be JSON, such as a file or a page, is still text.
  const output = parseOutput(whole, isJson);
  // Without the redacted values of an earlier process, an echo of one could not be told from a field.
  const isTrusted = outcome === "ok" && !argumentsOf(session, call).some((text) => text.match(REDACTED));
  return {
    texts: textsIn(output),
    fields: isTrusted ? [...fields, ...(typeof output === "string" ? [] : fieldsIn(output))] : [],
  };
}

/** The fields of a result whose output is only their text form. They are kept only where some tool has targets. */
export function fieldsToStore(context: GateContext, { fields, mcp }: Execution): string[] | undefined {
  if (!fields && mcp?.structuredContent === undefined) return undefined;
  if (![...context.tools.values()].some((tool) => tool.targets ?? context.policy.targets?.(tool.name).length))
    return undefined;
  // An MCP server may wrap plain text, such as a file's, as the one field of its structured content.
  const plain = new Set(mcp?.content.map((block) => (isObject(block) ? block.text : undefined)));
  const found = fields ?? fieldsIn(mcp?.structuredContent).filter((field) => !plain.has(field));
  const isUnmasked = (field: string) => maskText(context, field) === field;
  return [...new Set(found)].slice(0, MOST_STORED_FIELDS).filter(isUnmasked);
}

function fieldsIn(output: unknown): string[] {
  // A key such as `card_4821` names a record. One such as `admin` only names a field.
  const isId = (key: string) => /[\d@.]/.test(key);
  return textsIn(output, isId).filter((text) => text.length <= LONGEST_FIELD_CHARS && !text.includes("\n"));
}

/** The strings, numbers and keys in a JSON value, in order, however deeply it nests. */
function textsIn(value: unknown, takesKey: (key: string) => boolean = () => true): string[] {
  const [texts, waiting] = [[] as string[], [value]];
  while (waiting.length > 0) {
    const next = waiting.pop();
    if (typeof next === "string" || typeof next === "number") texts.push(String(next));
    else if (typeof next === "object" && next !== null)
      for (const [key, inner] of Object.entries(next).reverse())
        waiting.push(inner, !Array.isArray(next) && takesKey(key) ? key : null);
  }
  return texts;
}

function argumentsOf(session: SessionContext, call: Call): string[] {
  // A `redo` takes its arguments from a call that never started.
  const all = [call.args, call.parsed?.args, requestIfAny(session, call)?.args];
  return [...new Set(all)].flatMap((args) => (args ? textsIn(session.redactor.reveal(args)) : []));
}

/** What a sub-agent gave to a tool can come back to its parent as a field too. */
async function argumentsBelow(session: SessionContext, child: string | undefined): Promise<string[]> {
  const key = { tenant: session.lease.tenant, session: child ?? "" };
  if (!child || !(await session.store.findSession(key))) return [];
  const made = await readState(session.store, key, ({ calls }) =>
    [...calls.all.values()].map(({ args, intent }) => ({
      texts: textsIn(session.redactor.reveal(args)),
      child: intent?.child,
    })),
  );
  const deeper = await Promise.all(made.map((call) => argumentsBelow(session, call.child)));
  return [...made.flatMap(({ texts }) => texts), ...deeper.flat()];
}

/** A tool may decode an argument, or drop its spaces and punctuation, before it gives it back. */
function echoesOf(argument: string): string[] {
  const decoded = argument.replace(/%[0-7][\da-f]/gi, (code) => decodeURIComponent(code)).normalize("NFKC");
  return [...new Set([argument, decoded])].flatMap((text) => {
    const words = wordsOf(text);
    return text.length <= LONGEST_FIELD_CHARS ? [...words, words.join("")] : words;
  });
}
