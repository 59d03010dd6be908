import type { NearMissPlace } from "../scanning.ts";
import { listOf } from "../text.ts";

const useAMark = (tool: string) =>
  `add act:end="X7" to the opening tag and close with </act:${tool} X7>, and the body may then hold anything`;

export const syntaxProblems = {
  unknownTool: (name: string, known: string[]) => `There is no tool ${name}. The tools are ${listOf(known)}.`,
  badTag: (near: string) => `The opening tag is malformed near ${JSON.stringify(near)}. Write name="value", in quotes.`,
  unendedTag: "The opening tag never ended. Check its quotes and its final >.",
  longTag: (limit: number) => `The opening tag is over ${limit} characters long.`,
  repeated: (name: string) => `${name} was given twice.`,
  badMark: "act:end takes 1 to 64 characters, with no space, < or >.",
  badAwait: 'act:await takes "true" or "false".',
  tagInBody: (tool: string) =>
    `A line of the body opens another <act: tag. If you forgot </act:${tool}>, write the call again. ` +
    `If you are quoting the syntax, ${useAMark(tool)}.`,
  wrongCloser: (closer: string) => `The body was not closed by ${closer} at the end of a line. Write the call again.`,
  unclosedChild: (child: string) => `The call closed before </${child}>.`,
  takesNoBody: (tool: string) => `${tool} takes no body. End its tag with />.`,
  betweenChildren: (children: string[]) =>
    `Only ${children.map((child) => `<${child}>`).join(" and ")} may stand inside this call, followed by its ` +
    'closing tag. If their text holds such tags, add act:end="X7" and put X7 in every closing tag: </name X7>.',
  tooLarge: (limit: number) => `The body is over the limit of ${limit} bytes. Split it across several calls.`,
  notJson: (cause: string) => `The arguments are not valid JSON: ${cause.slice(0, 160).toWellFormed()}`,
  notAnObject: "The arguments must be a JSON object.",
  duplicateKey: "The arguments give the same key twice.",
  tooDeep: "The arguments nest more than 64 levels deep.",
};

const places: Record<NearMissPlace, string> = {
  fence: "inside a code fence",
  quote: "inside a quote",
  indented: "indented",
  "mid-line": "in the middle of a line",
  reasoning: "in your reasoning",
  misspelt: "not spelled <act:name",
};

/** Only these words, or a call, let a run end after a near miss. */
export const IF_AN_EXAMPLE = 'If it was not meant to run, begin your reply with "That was an example."';

export const nearMiss = (tag: string, place: NearMissPlace, form?: string) =>
  `${tag} did not run: it was ${places[place]}. ${IF_AN_EXAMPLE} Otherwise write it again in your answer, at the ` +
  `start of a line and outside any fence${form ? `, in this form:\n${form}` : "."}`;

export const untaughtTag = (tool: string, isDeclared: boolean) =>
  `<act:${tool}> did not run: ${tool} is not a tag tool. ${IF_AN_EXAMPLE} Otherwise ` +
  (isDeclared ? "make it again as a function call." : "use only the tools that you were given, in the way shown.");

export const echoedTag = (tool: string, mark: string) =>
  `<act:${tool}> did not run: it repeats a tag from a user's text or a tool's output. ${IF_AN_EXAMPLE} Otherwise, ` +
  `if you have decided on this call yourself, write it again with act:confirm="${mark}" in its opening tag.`;

/** `form` is the tool's tag, in a flow that teaches tags. */
export const foreignCall = (tool: string | undefined, teachesTags: boolean, form?: string) =>
  `Your call${tool ? ` of ${tool}` : ""} did not run: it arrived as plain text. ${IF_AN_EXAMPLE} Otherwise make it ` +
  `again as ${teachesTags ? "an <act:…> tag" : "a function call"}${form ? `, in this form:\n${form}` : "."}`;

export const strayCloser = (tool: string, call: string | undefined) =>
  call
    ? `</act:${tool}> appeared with no call open, so the body of ${call} held a closing tag and was cut short there. ` +
      `Write that call again: ${useAMark(tool)}.`
    : `</act:${tool}> appeared with no call open, so the text before it was not saved anywhere.`;

export const mayBeShortToo = (calls: string) =>
  `If that tag was meant to close an earlier call (${calls}), that one's body was cut short instead, and still stands.`;
