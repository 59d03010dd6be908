import { propertiesOf } from "../arguments.ts";
import type { JsonObject } from "../json.ts";
import { lastObjectIn } from "../json.ts";
import type { Tool } from "../tool.ts";

type Tools = ReadonlyMap<string, Pick<Tool, "schema">>;

/** What opens a call in the markup that a family of models is trained on. A server that fails to parse it passes it on. */
const OPENERS = [
  // Hermes, Qwen, GLM, Granite, MiniMax, Seed, Nemotron, Gemma, Kimi, DeepSeek and LFM, and Claude's outer tag.
  /<[|｜]?(?:\w{1,20}[:|])?(?:tool|function)[_▁-]?(?:calls?|use|code)(?![a-z])[^<>\n]{0,40}>/,
  // Claude, MiniMax and DeepSeek's DSML; then Qwen-Coder and Functionary.
  /<[^<>\n]{0,12}invoke name=|<function(?:=| name=)/,
  // Llama, Mistral, Command, FunctionGemma, Apertus and Phi.
  /<\|python_(?:tag|start)\|>|\[TOOL_(?:CALLS|REQUEST)\]|<\|START_ACTION\|>|<start_function_call>|<\|tools_prefix\|>/,
  /\bfunctools(?=\[\{)/,
  // gpt-oss.
  /\bto=(?=(?:functions|browser|container|repo_browser)\.\w)/,
];
const OPENER = new RegExp(OPENERS.map(({ source }) => source).join("|"), "gi");

/** After an opener that is only being talked about, a sentence goes on. After a real one, a call does. */
const CALL_FOLLOWS = /^\s*(?:[[{<"]|```|\w+(?:[.:-]\w+)*(?:[ \t]*(?:[({>\r\n]|<(?!\/)|$)|[[<])|\w+\.\w)/;
/** Nor is it a call if a quotation mark closes right behind it, or if it is an empty pair of tags inside a sentence. */
const MENTION_ENDS = /^(?:["'”’](?![\w{])|<\/[^<>\n]+>[ ,]+\w)/;
/** A fence with such a line holds a program, whose own functions may share a tool's name. */
const DECLARATION = /^[ \t]*(?:(?:export|pub|async) )*(?:def|function|fn|func|class|import|from [\w.]+ import) /m;

const JSON_NAME =
  /["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["'](?:functions\.)?([\w.-]{1,128})["']/g;
/** `{"read_file": {"path": …` */
const JSON_KEYED = /^[ \t]{0,40}\[?\{\s{0,40}"([\w.-]{1,128})"\s{0,4}:\s{0,4}\{\s{0,40}"(\w{1,64})"/gm;
const JSON_ARGUMENTS = ["arguments", "parameters", "args", "input", "action_input"];

/** `name(path=…)`, `name {"path": …}` or `call:name{path:…}` at the start of a line, also as history and ReAct spell it. */
const NAME_WITH_ARGUMENT =
  /^[ \t]{0,40}(?:\[Called |Action: |call:|print\(|\[)?(?:act:|functions\.|default_api\.)?([\w.-]{1,128})(?:\[ARGS\]| with |\nAction Input:)?[ \t]?(?:\(\s{0,40}\{?|\n?\{|(?= \w+="))\s{0,40}["']?(\w{1,64})["']?[ \t]?[=:]/gm;
const NAME_WITH_TEXT = /^[ \t]{0,40}(?:act:)?([a-z]+_[\w.-]{1,128})\(["']/gm;

const NEARBY_CHARS = 300;

/** `tool` is absent if the call names none that exists. */
export interface ForeignCall {
  tool?: string;
}

/** The first thing in the prose that was meant as a call, in any form but Legato's own. */
export function foreignCallIn(prose: string, tools: Tools): ForeignCall | undefined {
  for (const { text, isFenced } of stretchesOf(prose)) {
    const found =
      asMarkup(text, tools, isFenced) ??
      asJson(text, tools) ??
      (isFenced && DECLARATION.test(text) ? undefined : asSignature(text, tools));
    if (found) return found;
  }
  return undefined;
}

/** Models weigh up calls in their reasoning, so there only markup that names a real tool counts. */
export function foreignCallInReasoning(reasoning: string, tools: Tools): ForeignCall | undefined {
  return stretchesOf(reasoning)
    .map(({ text, isFenced }) => (isFenced ? undefined : asMarkup(text, tools, false)))
    .find((found) => found?.tool);
}

/**
 * The prose with its last JSON object emptied. That object is the answer which the schema asks for, and may name any
 * tool. It may still be a call if it follows words on its line, or has arguments for which the schema has no place.
 */
export function withoutAnswer(prose: string, schema: JsonObject): string {
  const answer = lastObjectIn(prose);
  const isCall = (key: string) => JSON_ARGUMENTS.includes(key) && !Object.hasOwn(propertiesOf(schema), key);
  if (!answer || Object.keys(answer.value).some(isCall)) return prose;
  const before = prose.slice(0, answer.start);
  const startsLine = before.slice(before.lastIndexOf("\n") + 1).trim() === "";
  return startsLine ? `${before}{}${prose.slice(answer.end)}` : prose;
}

/** In a fence, markup is most likely an example, unless it names a tool that is really there. */
function asMarkup(text: string, tools: Tools, isFenced: boolean): ForeignCall | undefined {
  for (const { index, 0: opener } of text.matchAll(OPENER)) {
    const rest = text.slice(index + opener.length, index + opener.length + NEARBY_CHARS);
    if (MENTION_ENDS.test(rest)) continue;
    const tool = rest.match(/[\w-]+/g)?.find((word) => tools.has(word));
    // A server may have stripped the call, and left its opener alone on the last line.
    const standsAlone = rest.trim() === "" && (index === 0 || text[index - 1] === "\n");
    if (isFenced ? tool : CALL_FOLLOWS.test(rest) || standsAlone) return { tool };
  }
  return undefined;
}

function asJson(text: string, tools: Tools): ForeignCall | undefined {
  for (const { index, 1: tool = "" } of text.matchAll(JSON_NAME)) {
    if (!tools.has(tool)) continue;
    const nearby = text.slice(Math.max(0, index - NEARBY_CHARS), index + NEARBY_CHARS);
    const keys = Array.from(nearby.matchAll(/["'](\w+)["']\s*:/g), ([, key = ""]) => key);
    const isArgument = (key: string) => JSON_ARGUMENTS.includes(key) || (key !== "name" && takes(tools, tool, key));
    // A tool's definition has a name and parameters too, and those have properties.
    if (keys.some(isArgument) && !keys.includes("properties")) return { tool };
  }
  return undefined;
}

/** Programs call functions named `glob` or `grep` too, so one of the tool's own arguments must follow such a name. */
function asSignature(text: string, tools: Tools): ForeignCall | undefined {
  for (const form of [NAME_WITH_ARGUMENT, JSON_KEYED])
    for (const [, tool = "", name = ""] of text.matchAll(form)) if (takes(tools, tool, name)) return { tool };
  for (const [, tool = ""] of text.matchAll(NAME_WITH_TEXT)) if (tools.has(tool)) return { tool };
  return undefined;
}

function takes(tools: Tools, tool: string, argument: string): boolean {
  return Object.hasOwn(propertiesOf(tools.get(tool)?.schema ?? {}), argument);
}

/** The text inside and outside code fences. Inline code only mentions things, so it is left out unless it is all there is. */
function stretchesOf(prose: string): { text: string; isFenced: boolean }[] {
  const lone = /^`([^`\n]+)`$/.exec(prose.trim())?.[1];
  if (lone) return [{ text: lone, isFenced: true }];
  return prose
    .split(/^[ \t]*(?:`{3,}|~{3,})(?: ?[\w+#.-]+(?:[ :][\w"'=./ -]{1,100})?)?[ \t\r]*$/m)
    .map((text, index) => {
      const isFenced = index % 2 === 1;
      return { text: isFenced ? text : text.replace(/(?<!`)``?[^`\n]+``?(?!`)/g, "…"), isFenced };
    });
}
