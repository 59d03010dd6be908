import { ToolError } from "../errors.ts";
import type { SessionContext } from "../executor/context.ts";
import { parse } from "../executor/parsing.ts";
import type { CallRequest } from "../executor/request.ts";
import type { Call } from "../journal/call.ts";
import type { Json, JsonObject } from "../json.ts";
import type { JsonView } from "../json-view.ts";
import { pointerTo } from "../json-view.ts";
import { REDACTED } from "../redaction.ts";
import { lackingSecrets } from "../secrets.ts";
import type { ToolContext } from "../tool.ts";
import { callWords } from "../wording/calls.ts";

/** An earlier call's input, for its tool's `reconcile` or `undo`. */
export interface StoredInput {
  input: unknown;
  /** The same as JSON, for policy. */
  args: JsonObject;
  /** The arguments that are no longer known in full. Reading a part that is gone throws. */
  lost: string[];
  /** Reading the run's `context` or one of its `secrets` from this throws too, if it has not been given again. */
  guarded(context: ToolContext): ToolContext;
  /** Throws if such a part has been read, since a tool that caught the error has answered without it. */
  checkUnread(): void;
}

export function holdsRedacted(value: Json): boolean {
  return JSON.stringify(value).search(REDACTED) >= 0;
}

type Refuse = (problem: string) => never;

/** Redacted values, a run's context and its secrets are never stored. The tool must then do without them, or fail. */
export async function storedInput(session: SessionContext, call: Call, request: CallRequest): Promise<StoredInput> {
  let missed: string | undefined;
  const refuse: Refuse = (problem) => {
    missed ??= problem;
    throw new ToolError(missed);
  };
  const guards = {
    guarded: (context: ToolContext) => guardedContext(session, call, context, refuse),
    checkUnread() {
      if (missed) throw new ToolError(missed, { outcome: "unknown" });
    },
  };
  if (holdsRedacted(session.redactor.reveal(request.args)))
    return { ...guardedInput(session, call.parsed ?? request, refuse), ...guards };
  const { input, view } = await parse(session, call, request);
  return { input, args: view.args, lost: [], ...guards };
}

/** The schema cannot parse arguments with a hole in them, so the tool gets what the journal holds of the first parse. */
function guardedInput({ redactor, secrets }: SessionContext, { args, kinds = {} }: JsonView, refuse: Refuse) {
  const known = redactor.reveal(args);
  const input = structuredClone(known);
  const lost = new Set<string>();
  const guard = (holder: object, path: string[]) => {
    for (const [key, value] of Object.entries(holder)) {
      const at = [...path, key];
      const isWithheld = typeof value === "string" && (holdsRedacted(value) || secrets.placeholderIn(value));
      // JSON holds only the likeness of a date or a class's instance.
      if (isWithheld || at.reduce((parent, step) => pointerTo(parent, step), "") in kinds) {
        lost.add(at[0] ?? key);
        withhold(holder, key, () => refuse(callWords.valueGone(at.join("."))));
      } else if (typeof value === "object" && value !== null) guard(value, at);
    }
  };
  guard(input, []);
  if ("" in kinds) refuse(callWords.valueGone("its whole input"));
  return { input, args: known, lost: [...lost] };
}

function guardedContext(session: SessionContext, { caller }: Call, given: ToolContext, refuse: Refuse) {
  const context = { ...given, secrets: { ...given.secrets } };
  if (caller.hasContext && session.forTools.context === undefined)
    withhold(context, "context", () => refuse(callWords.notGivenAgain("context")));
  for (const name of lackingSecrets(caller.secrets, session.runSecrets))
    withhold(context.secrets, name, () => refuse(callWords.notGivenAgain(`secret ${name}`)));
  return context;
}

function withhold(holder: object, key: string, get: () => never): void {
  Object.defineProperty(holder, key, { enumerable: true, configurable: true, get });
}
