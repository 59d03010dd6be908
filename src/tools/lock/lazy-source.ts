import { messageOf } from "../../core/errors.ts";
import { unlessAborted } from "../../system/waiting.ts";
import type { ToolSource } from "../define-tool.ts";
import { printable } from "../mcp/printable.ts";

/** Opens a source when it is first listed. If that fails it lists no tools, and a `required` one is tried again. */
export function lazySource(
  required: boolean | undefined,
  open: (closing: AbortSignal) => Promise<ToolSource>,
): ToolSource {
  const closing = new AbortController();
  const listeners = new Set<() => void>();
  let opening: Promise<ToolSource | string> | undefined;
  let reported: string | undefined;
  const watched = (source: ToolSource) => {
    source.watch?.(() => {
      for (const listener of listeners) listener();
    });
    return source;
  };
  return {
    async list(signal) {
      opening ??= open(closing.signal).then(watched, (error) => printable(messageOf(error), 2000));
      // Opening may take a long download.
      const opened = await unlessAborted(opening, signal);
      if (opened === undefined) return { tools: [], problems: [] };
      if (typeof opened !== "string") return opened.list(signal);
      if (required) opening = undefined;
      const problems = opened === reported ? [] : [opened];
      reported = opened;
      return { tools: [], problems, missing: [opened] };
    },
    watch(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    async close() {
      closing.abort();
      const opened = await opening;
      if (typeof opened === "object") await opened.close();
    },
  };
}
