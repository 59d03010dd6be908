import type { SyntaxNode } from "unbash";
import type { CommandAnalysis } from "./types.ts";
import { loadParser } from "./walker.ts";

/**
 * Whether a step could fail and the command still exit with 0, even under `set -eo pipefail`. The shell overlooks a
 * failure in a condition, in the background, before `||`, and before an `&&` that more statements follow.
 */
export function mayHideFailure(source: string, { unanalysable, parts }: CommandAnalysis): boolean {
  if (unanalysable || parts.some(({ words, from }) => !from && words[0] === "set" && words[1]?.startsWith("+")))
    return true;
  const { parse, forEachChild } = loadParser();
  const script = parse(source);
  const last = script.commands.at(-1)?.command;
  const nodes: SyntaxNode[] = [script];
  for (const node of nodes) {
    if (node.type === "If" || node.type === "While" || (node.type === "Statement" && node.background)) return true;
    if (node.type === "AndOr" && (node !== last || node.operators.includes("||"))) return true;
    forEachChild(node, (child) => void nodes.push(child));
  }
  return false;
}
