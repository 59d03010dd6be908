import { ToolError } from "../core/errors.ts";
import { head } from "../core/text.ts";
import type { ExecutingTool, Tool } from "../core/tool.ts";
import { artifactWords, toolSummaries } from "../core/wording/tools.ts";
import { flatInput, integer, string } from "./flat-input.ts";
import { onlyReads, pageChars } from "./traits.ts";

/** Pages through the whole output of a call whose result was shortened. */
export function artifactTool(): Tool {
  const tool: ExecutingTool<{ id: string; offset?: number; limit?: number }> = {
    ...onlyReads("read_artifact"),
    ...flatInput({ id: string }, { offset: integer(0), limit: integer(1) }),
    effects: () => [],
    async execute({ id, offset = 0, limit = pageChars }, _context, session) {
      const text = await session.artifact(id);
      if (text === undefined) throw new ToolError(artifactWords.unknown(id));
      if (offset > 0 && offset >= text.length) throw new ToolError(artifactWords.pastEnd(offset, text.length));
      // Neither end may split a surrogate pair, and a page must hold something.
      const start = head(text, offset).length;
      const page = head(text.slice(start), Math.min(limit, pageChars)) || text.slice(start, start + 2);
      const end = start + page.length;
      return {
        output: end < text.length ? `${page}\n${artifactWords.more(end, text.length)}` : page,
        summary: toolSummaries.readCharacters(page.length),
      };
    },
  };
  return tool;
}
