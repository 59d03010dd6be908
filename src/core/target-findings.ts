import { isUntrusted, type Target } from "./targets.ts";
import { head, plural } from "./text.ts";

// What people are told of a call's targets. No model reads it.

const MOST_DESCRIBED = 20;
const LONGEST_VALUE_CHARS = 300;

/** What an approver is told of the targets that nobody trusted gave, one line each. */
export function targetFindings(targets: Target[] = []): string[] {
  const untrusted = targets.filter(isUntrusted);
  const more = untrusted.length - MOST_DESCRIBED;
  const lines = untrusted.slice(0, MOST_DESCRIBED).map(describeTarget);
  return more > 0 ? [...lines, `The same goes for ${plural(more, "more value")}.`] : lines;
}

/** One line for a person. */
export function describeTarget(target: Target): string {
  const { argument, value, passage } = target;
  const short = value.length > LONGEST_VALUE_CHARS ? `${head(value, LONGEST_VALUE_CHARS)}…` : value;
  const name = /^[\w.*-]{1,100}$/.test(argument) ? argument : quoted(head(argument, 100));
  return `${name} ${quoted(short)} ${whence(target)}${passage ? `: ${quoted(passage.replace(/\s+/g, " ").trim())}` : "."}`;
}

function whence({ origin, source, call, tool, run, session }: Target): string {
  const above = session ? ` of session ${session}` : "";
  const [ofCall, ofRun] = [`${call} ${tool}${above}`, run ? ` of run ${run}${above}` : ""];
  switch (source) {
    case "prompt":
      return `was given by the user, in the prompt${ofRun}`;
    case "steer":
      return `was given by the user, in a steer${ofRun}`;
    case "edit":
    case "note":
      return `was given by an approver, in ${source === "edit" ? "an edit of" : "a note on"} ${ofCall}`;
    case "approval":
      return `was approved for ${ofCall}`;
    case "instructions":
    case "context":
    case "principal":
      return `was given by the application, in the ${source}`;
    case "schema":
      return "is a default or a choice in the tool's schema";
    case "echo":
      return `is a field of the result of ${ofCall}, but a tool had been given it first`;
    case "result":
      return origin === "field" ? `is a field of the result of ${ofCall}` : `comes from text that ${ofCall} returned`;
    case "attachment":
      return `comes from an attachment${ofRun}`;
    case "provider":
      return `comes from text that the provider's ${tool} returned`;
    case undefined:
      return origin === "text"
        ? "may be in the text of one of many results"
        : "is in nothing that Legato saw the user, the application or a tool give";
  }
}

/** In a JSON string with its invisible characters spelt out, a stranger's words can neither end the line nor hide. */
function quoted(text: string): string {
  const escaped = (found: string) => `\\u{${found.codePointAt(0)?.toString(16)}}`;
  return JSON.stringify(text).replace(/[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, escaped);
}
