import type { RunContext } from "../core/conversation/context.ts";
import type { ResponsePart } from "../core/journal/conversation-records.ts";
import type { ModelEvent } from "../core/model.ts";
import { syntaxProblems } from "../core/wording/syntax.ts";
import { filledInto, type Taped } from "./tape.ts";

/** A call's words, from the end of the call before it, as a provider might have sent them. */
export function eventsOfCall({ facts, content }: Taped<"call.received">, isDoomed: boolean): ModelEvent[] {
  const { said, args } = content;
  if (facts.form === "native" && facts.arrival !== "whole") {
    return [
      ...eventsOf(said),
      { type: "call.start", id: "", name: facts.tool },
      { type: "call.delta", text: `${JSON.stringify(isDoomed ? { path: "", ...args } : args).slice(0, -1)},` },
      ...(facts.arrival === "malformed" ? [{ type: "call.end" } as const] : []),
    ];
  }
  const own = said.at(-1);
  const opening = `<act:${facts.tool}`;
  if (!facts.concealed || !own || !("text" in own) || !own.text.startsWith(opening)) return eventsOf(said);
  // Placeholders need not fit the tool's schema, so the scanner is shown only where the call stood.
  const text = facts.arrival === "partial" ? `${opening} ` : `${opening}/>`;
  return eventsOf([...said.slice(0, -1), { ...own, text }]);
}

export function eventsOf(said: ResponsePart[]): ModelEvent[] {
  return said.flatMap((piece): ModelEvent[] => {
    if (piece.type === "reasoning.dropped") return [{ type: "reasoning.end" }];
    if (piece.type !== "call") return [{ ...piece }];
    return [
      { type: "call.start", id: piece.id, name: piece.name },
      { type: "call.delta", text: piece.arguments },
      { type: "call.end", data: piece.data },
    ];
  });
}

/**
 * A scanner that gives up has looked at a little text that it never read, and so the journal does not hold that. Its
 * complaint says what the text was. `endedByItself`: the end of the text may have been all that the scanner needed.
 */
export function unreadAfter(
  { facts: { tool }, content: { problem = "" } }: Taped<"call.received">,
  { tools, limits }: Pick<RunContext, "tools" | "limits">,
  endedByItself: boolean,
): string {
  const body = tools.get(tool)?.body ?? [];
  if (!tools.has(tool)) return " ";
  if (problem === syntaxProblems.tagInBody(tool)) return "<act:";
  if (problem === syntaxProblems.unendedTag) return "\n<act:";
  if (body.some((child) => problem === syntaxProblems.unclosedChild(child))) return `</act:${tool}>`;
  if (problem === syntaxProblems.betweenChildren(body) || problem === syntaxProblems.takesNoBody(tool))
    return endedByItself ? "<" : "?";
  const wasMidBody =
    problem === syntaxProblems.tooLarge(limits.maxBodyBytes) ||
    filledInto(syntaxProblems.wrongCloser, problem) !== undefined;
  return endedByItself || wasMidBody ? "" : "\n";
}

/** How the provider ended the response. Nothing if Legato did. */
export function lastEventOf({
  facts: { stop, raw = "", refused },
  content: { error },
}: Taped<"round.ended">): ModelEvent | undefined {
  if (stop === "end" || stop === "length" || stop === "paused") return { type: "stop", reason: stop, raw };
  const { code, message = "" } = error ?? {};
  if (stop === "refusal")
    return { type: "stop", reason: stop, raw, refused, detail: /\((.*)\)\.$/s.exec(message)?.[1] };
  if (stop !== "failed" && stop !== "interrupted") return undefined;
  return { type: "failure", failure: { kind: code as "rejected", message, refused } };
}
