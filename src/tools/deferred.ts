import { CALL_TOOL } from "../core/control-tools.ts";
import { DEFAULT_OUTPUT_POLICY } from "../core/executor/output.ts";
import type { ExecutingTool, Tool } from "../core/tool.ts";
import { promptWords } from "../core/wording/prompt.ts";
import { flatInput, string } from "./flat-input.ts";

const MOST_FOUND = 5;

/** The two tools that stand in for many. Finding one changes nothing in the request, so the epoch and its cache hold. */
export function deferralTools(deferred: Tool[]): Tool[] {
  const common = {
    version: "1",
    source: "local",
    risk: "read",
    feedback: "informative",
    recovery: "repeat",
    timeoutMs: 60_000,
    outputPolicy: DEFAULT_OUTPUT_POLICY,
  } as const;
  const servers = [...new Set(deferred.flatMap(({ name }) => /^(?:mcp|api)__(.+?)__/.exec(name)?.[1] ?? []))];
  const find: ExecutingTool<{ query: string }> = {
    ...common,
    name: "find_tools",
    description: promptWords.findTools(deferred.length, servers),
    parallelSafe: true,
    body: [],
    ...flatInput({ query: string }),
    effects: () => [],
    async execute({ query }) {
      const found = rank(deferred, query).map(({ name, description, schema }) =>
        JSON.stringify({ name, description, arguments: schema }),
      );
      return { output: found.join("\n") || promptWords.noToolFound, summary: `found ${found.length}` };
    },
  };
  // The gate sees through this one to the tool that it names, so it only says how such a call is written.
  const properties = { name: string, arguments: { type: "object" } };
  const call: Tool = {
    ...common,
    name: CALL_TOOL,
    description: promptWords.callTool,
    parallelSafe: false,
    body: [],
    schema: { type: "object", properties, required: ["name", "arguments"] },
    validate: (args) => args,
    effects: () => [],
    execute: async () => ({ output: "" }),
  };
  return [find as Tool, call];
}

/** Rare words count for more than common ones, and a word in the name for more than one in the description. */
function rank(tools: Tool[], query: string): Tool[] {
  const entries = tools.map((tool) => ({
    tool,
    name: termsOf(tool.name),
    text: termsOf(`${tool.description} ${Object.keys(tool.schema.properties ?? {}).join(" ")}`),
  }));
  const weights = [...termsOf(query.slice(0, 1000))].map((term) => {
    const holders = entries.filter(({ name, text }) => name.has(term) || text.has(term)).length;
    return { term, weight: Math.log(1 + tools.length / (1 + holders)) };
  });
  return entries
    .map(({ tool, name, text }) => {
      const score = weights.reduce(
        (sum, { term, weight }) => sum + weight * (name.has(term) ? 2 : Number(text.has(term))),
        0,
      );
      return { tool, score: query.trim() === tool.name ? Number.MAX_VALUE : score };
    })
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, MOST_FOUND)
    .map(({ tool }) => tool);
}

/** Words without their plural ending. Chinese has no spaces, so there each pair of characters is a term. */
function termsOf(text: string): Set<string> {
  const words =
    text
      .replace(/([a-z])([A-Z])/g, "$1 $2")
      .toLowerCase()
      .match(/\p{Script=Han}+|[^\P{L}\p{Script=Han}]{2,}|\p{N}+/gu) ?? [];
  return new Set(
    words.flatMap((word) =>
      /\p{Script=Han}/u.test(word) && word.length > 1
        ? [...word].slice(1).map((char, index) => word[index] + char)
        : word.replace(/(?<=.{3})s$/, ""),
    ),
  );
}
