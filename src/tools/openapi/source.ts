import { messageOf } from "../../core/errors.ts";
import { unlessAborted } from "../../system/waiting.ts";
import type { AnyToolDefinition, ToolSource } from "../define-tool.ts";

const RETRY_AFTER_MS = 30_000;

export interface Loaded {
  tools: AnyToolDefinition[];
  /** Each is reported once. */
  notes: string[];
}

/** Loads when it is first listed, and keeps what it got. A failure is reported once, and tried again after a while. */
export function sourceOf(name: string, load: (signal: AbortSignal) => Promise<Loaded>): ToolSource {
  const closing = new AbortController();
  const reported = new Set<string>();
  const isNews = (problem: string) => !reported.has(problem) && Boolean(reported.add(problem));
  let loading: Promise<Loaded & { missing?: string[] }> | undefined;
  let retryAt = Infinity;

  const start = () => {
    retryAt = Infinity;
    return load(closing.signal).then(
      ({ tools, notes }) => ({ tools, notes: notes.map((note) => `API ${name}: ${note}`) }),
      (error) => {
        retryAt = Date.now() + RETRY_AFTER_MS;
        const problem = `The API ${name} is left out: ${messageOf(error)}`;
        return { tools: [], notes: [problem], missing: [problem] };
      },
    );
  };
  return {
    async list(signal) {
      if (!loading || Date.now() >= retryAt) loading = start();
      const { tools = [], notes = [], missing } = (await unlessAborted(loading, signal)) ?? {};
      return { tools, problems: notes.filter(isNews), missing };
    },
    close: async () => closing.abort(),
  };
}
