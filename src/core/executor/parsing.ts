import { isDeepStrictEqual } from "node:util";
import { propertiesOf } from "../arguments.ts";
import { digest } from "../digest.ts";
import { ToolError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import type { StoredParse } from "../journal/call-records.ts";
import { canonicalJson, copyOfJson, type JsonObject } from "../json.ts";
import { type JsonView, restored, viewOf } from "../json-view.ts";
import { leavesOf, mapTexts, REDACTED } from "../redaction.ts";
import { callWords } from "../wording/calls.ts";
import type { SessionContext } from "./context.ts";
import type { CallRequest } from "./request.ts";

// A schema fills in defaults, converts values and drops keys. What it gives is what runs, so that is what is judged.

export interface Parse {
  /** What the tool gets. */
  input: unknown;
  /** The same as JSON, which is what policy gets. */
  view: JsonView;
  parsed?: StoredParse;
}

/**
 * Parses a call's arguments. Once a call has been judged it keeps its values, although a default such as the time of
 * day would be another by now. `gate` is absent when the input is wanted for the tool's `reconcile` or `undo`.
 */
export async function parse(
  session: SessionContext,
  call: Call,
  request: CallRequest,
  gate?: { redacts: string[] },
): Promise<Parse> {
  const { tool, args } = request;
  const written = session.redactor.reveal(args);
  const fresh = await tool.validate(copyOfJson(written), gate && call.id);
  const own = tool.judgedArguments?.(written, call.id);
  const view = own ? { args: own } : viewOf(fresh);
  const of = () => digest(canonicalJson(args)).slice(0, 16);
  const earlier = call.parsed && call.parsed.of === of() ? call.parsed : undefined;
  if (earlier && own) return { input: fresh, view, parsed: earlier };
  if (earlier) {
    const input = asEarlier(session, call, fresh, view, earlier);
    return { input, view: input === fresh ? view : viewOf(input), parsed: earlier };
  }
  if (!view.kinds && isDeepStrictEqual(view.args, written)) return { input: fresh, view };

  // A transform may have moved a redacted value, in any form, to a key of its own making.
  const isMadeUp = (key: string) => !Object.hasOwn(written, key) && !Object.hasOwn(propertiesOf(tool.schema), key);
  const fields = [...(gate?.redacts ?? []), ...(written === args ? [] : Object.keys(view.args).filter(isMadeUp))];
  const parsed = {
    ...storable(session, call, view, fields),
    of: of(),
    redacts: fields.length > 0 ? fields : undefined,
  };
  return { input: fresh, view, parsed };
}

function storable({ redactor, secrets }: SessionContext, { id: call }: Call, view: JsonView, fields: string[] = []) {
  const concealed = redactor.concealWithin(redactor.conceal(call, view.args, fields));
  const args = mapTexts(concealed, (text) => secrets.mask(text));
  // The keys inside a redacted value are part of it.
  const kinds = view.kinds && Object.entries(view.kinds).filter(([pointer]) => holds(args, pointer));
  return { args, ...(kinds && { kinds: Object.fromEntries(kinds) }) };
}

function holds(args: JsonObject, pointer: string): boolean {
  const keys = pointer.split("/").slice(1);
  const step = (value: unknown, key: string) => Object(value)[key.replaceAll("~1", "/").replaceAll("~0", "~")];
  return keys.reduce(step, args) !== undefined;
}

function asEarlier(session: SessionContext, call: Call, fresh: unknown, view: JsonView, earlier: StoredParse) {
  const now = storable(session, call, view, earlier.redacts);
  if (isDeepStrictEqual(now.args, earlier.args)) return fresh;
  const { redactor, secrets } = session;
  const revealed = ({ args, kinds }: JsonView) => ({ args: redactor.reveal(args), kinds });
  try {
    const input = restored(fresh, revealed(now), revealed(earlier));
    const isWithheld = (text: string) => text.match(REDACTED) || secrets.placeholderIn(text);
    const count = (args: JsonObject) => leavesOf(args).filter(isWithheld).length;
    if (count(viewOf(input).args) <= count(view.args)) return input;
  } catch {
    // Reported below, like a value that was kept out of the journal.
  }
  throw new ToolError(callWords.cannotBeRestored);
}
