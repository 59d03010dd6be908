import type { ReplyContext } from "../conversation/context.ts";
import { digest } from "../digest.ts";
import { printsIn, wasHeard, wasMarkHeard } from "../journal/heard-tags.ts";
import type { RoundState } from "../journal/rounds.ts";
import type { TagCheck } from "../scanning.ts";
import { echoedTag, untaughtTag } from "../wording/syntax.ts";
import { asTag, redactedFields } from "./concealment.ts";

/** A tag runs only if its tool was taught as one, and if it is the model's own and not a copy of someone else's. */
export function tagCheckFor(run: ReplyContext, round: RoundState): TagCheck {
  const { taught } = run;
  const { heardTags } = run.conversation;
  // The tag of a tool that is left out cannot run either way, so it goes to the gate to be denied on the record.
  const isLeftOut = (tool: string) => run.flow !== "native" && run.tools.get(tool)?.leftOut !== undefined;
  const isUntaught = (tool: string) =>
    !taught.includes(tool) && !isLeftOut(tool) && (taught.length === 0 || run.tools.has(tool));
  // Whoever pastes a reply has chosen its calls, and there is no model to confirm them.
  const mayEcho = () => run.model !== undefined && heardTags.size > 0;

  return {
    mayRefuse: (tool, start) =>
      isUntaught(tool) || (mayEcho() && (start === undefined || heardTags.has(printsIn(start)[0]?.opening ?? ""))),
    refusal(tool, text, args) {
      if (isUntaught(tool)) {
        const isDeclared = run.toolSpecs.some(({ name }) => name === tool);
        const fields = redactedFields(run, tool, args);
        const shown = fields.length > 0 ? asTag(tool, run.redactor.conceal(run.calls.nextId, args, fields)) : text;
        return { text: shown, notice: untaughtTag(tool, isDeclared) };
      }
      const [print] = printsIn(text);
      if (!print || !wasHeard(heardTags, print)) return undefined;
      const expected = markOf(run, round.number - 1);
      if (print.mark === expected && !wasMarkHeard(heardTags, expected)) return undefined;
      return { text, notice: echoedTag(tool, markOf(run, round.number)) };
    },
  };
}

/**
 * What confirms a tag in the round after this one. It is first seen in this round's receipts, so no text that came
 * before can hold it, and one that an outsider has written is never accepted.
 */
function markOf({ conversation }: ReplyContext, round: number): string {
  const { request, number } = conversation.rounds[round - 1] ?? {};
  return digest(`${number} ${request}`).slice(0, 8);
}
