import { propertiesOf } from "../arguments.ts";
import type { Tool } from "../tool.ts";

type Tools = ReadonlyMap<string, Pick<Tool, "schema">>;

/** What opens a call in the markup that a family of models is trained on. A server that fails to parse it passes it on. */
const OPENERS = [
  // Hermes, Qwen, GLM, Granite, MiniMax, Seed, Nemotron, Gemma, Kimi, DeepSeek and LFM, and Claude's outer tag.
  /<[|｜]?(?:\w{1,20}[:|])?(?:tool|function)[_▁-]?(?:calls?|use|code)[^<>\n]{0,40}>/,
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
const CALL_FOLLOWS = /^(?:\s*(?:[[{<"]|```)|\s*[\w.:-]{1,128}(?:[ \t]*[({<>]|\[|[ \t]*(?:\n|$))|(?:functions|browser)\.|\w+\.\w)/;

const JSON_NAME = /["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["'](?:functions\.)?([\w.-]{1,128})["']/g;
const JSON_ARGUMENTS = ["arguments", "parameters", "args", "input", "action_input"];

/** `name(path=…)`, `name {"path": …}` or `call:name{path:…}` at the start of a line, also as history and ReAct spell it. */
const NAME_WITH_ARGUMENT =
  /^[ \t]{0,40}(?:\[Called |Action: |call:|print\(|\[)?(?:act:|functions\.|default_api\.)?([\w.-]{1,128})(?:\[ARGS\]| with |\nAction Input:)?[ \t]?(?:\(\s{0,40}\{?|\n?\{|(?= \w+="))\s{0,40}["']?(\w{1,64})["']?[ \t]?[=:]/gm;
const NAME_WITH_TEXT = /^[ \t]{0,40}(?:act:)?([a-z]+_[\w.-]{1,128})\(["']/gm;

const NEARBY_CHARS = 300;

/** Whether the prose holds what was meant as a call, in any form but Legato's own. */
export function holdsForeignCall(prose: string, tools: Tools): boolean {
  return stretchesOf(prose).some(
    ({ text, isFenced }) => holdsMarkup(text, tools, isFenced) || holdsJson(text, tools) || holdsSignature(text, tools),
  );
}

/** In a fence, markup is most likely an example, unless it names a tool that is really there. */
function holdsMarkup(text: string, tools: Tools, isFenced: boolean): boolean {
  for (const { index, 0: opener } of text.matchAll(OPENER)) {
    const rest = text.slice(index + opener.length, index + opener.length + NEARBY_CHARS);
    if (isFenced) {
      if (rest.match(/[\w-]+/g)?.some((word) => tools.has(word))) return true;
    } else if (CALL_FOLLOWS.test(rest) || (rest.trim() === "" && /(?:^|\n)$/.test(text.slice(index - 1, index))))
      return true;
  }
  return false;
}

function holdsJson(text: string, tools: Tools): boolean {
  for (const { index, 1: name = "" } of text.matchAll(JSON_NAME)) {
    const tool = tools.get(name);
    if (!tool) continue;
    const nearby = text.slice(Math.max(0, index - NEARBY_CHARS), index + NEARBY_CHARS);
    const keys = Array.from(nearby.matchAll(/["'](\w+)["']\s*:/g), ([, key = ""]) => key);
    const known = [...JSON_ARGUMENTS, ...Object.keys(propertiesOf(tool.schema))].filter((key) => key !== "name");
    // A tool's definition has a name and parameters too, and those have properties.
    if (!keys.includes("properties") && (keys.length === 1 || keys.some((key) => known.includes(key)))) return true;
  }
  return false;
}

/** Programs call functions named `glob` or `grep` too, so one of the tool's own arguments must follow such a name. */
function holdsSignature(text: string, tools: Tools): boolean {
  for (const [, name = "", argument = ""] of text.matchAll(NAME_WITH_ARGUMENT)) {
    if (Object.hasOwn(propertiesOf(tools.get(name)?.schema ?? {}), argument)) return true;
  }
  return Array.from(text.matchAll(NAME_WITH_TEXT)).some(([, name = ""]) => tools.has(name));
}

/** The text inside and outside code fences. Inline code is left out, since it only ever mentions things. */
function stretchesOf(prose: string): { text: string; isFenced: boolean }[] {
  return prose.split(/^[ \t]*(?:`{3,}|~{3,})[\w+-]*[ \t\r]*$/m).map((text, index) => {
    const isFenced = index % 2 === 1;
    return { text: isFenced ? text : text.replace(/(?<!`)``?[^`\n]+``?(?!`)/g, "…"), isFenced };
  });
}
