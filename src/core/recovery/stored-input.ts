import type { SessionContext } from "../context.ts";
import { ToolError } from "../errors.ts";
import { parse } from "../gate/parsing.ts";
import type { Submission } from "../gate/resubmit.ts";
import type { CallState } from "../journal/entities.ts";
import type { Json, JsonObject } from "../json.ts";
import { REDACTED } from "../redaction.ts";
import { callWords } from "../wording/calls.ts";

/** An earlier call's input, for its tool's `reconcile` or `undo`. */
export interface StoredInput {
  input: unknown;
  /** The same as JSON, for policy. */
  args: JsonObject;
  /** The arguments that are no longer known in full. Reading a part that is gone throws. */
  lost: string[];
  /** Throws if such a part has been read, since a tool that caught the error has answered without it. */
  checkUnread(): void;
}

export function holdsRedacted(value: Json): boolean {
  return JSON.stringify(value).search(REDACTED) >= 0;
}

/** Redacted values do not outlive their process. The tool must then do without them, or fail. */
export async function storedInput(
  session: SessionContext,
  call: CallState,
  submission: Submission,
): Promise<StoredInput> {
  const { redactor, secrets } = session;
  const { args } = submission;
  if (!holdsRedacted(redactor.reveal(args))) {
    const { input, view } = await parse(session, call, submission);
    return { input, args: view.args, lost: [], checkUnread() {} };
  }

  let missed: ToolError | undefined;
  const refuse = (name: string): never => {
    missed ??= new ToolError(callWords.valueGone(name));
    throw missed;
  };
  const checkUnread = () => {
    if (missed) throw new ToolError(missed.message, { outcome: "unknown" });
  };

  // The schema cannot parse arguments with a hole in them, so the tool gets what the journal holds of the first parse.
  const { args: parsed, kinds = {} } = call.parsed ?? { args };
  const known = redactor.reveal(parsed);
  const input = structuredClone(known);
  const lost = new Set<string>();
  const guard = (holder: object, path: string[]) => {
    for (const [key, value] of Object.entries(holder)) {
      const at = [...path, key];
      const pointer = at.map((step) => `/${step.replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
      const isWithheld = typeof value === "string" && (holdsRedacted(value) || secrets.placeholderIn(value));
      // JSON holds only the likeness of a date or a class's instance.
      if (isWithheld || pointer in kinds) {
        lost.add(at[0] ?? key);
        Object.defineProperty(holder, key, { enumerable: true, configurable: true, get: () => refuse(at.join(".")) });
      } else if (typeof value === "object" && value !== null) guard(value, at);
    }
  };
  guard(input, []);
  if ("" in kinds) refuse("its whole input");
  return { input, args: known, lost: [...lost], checkUnread };
}
