import type { Tool as McpTool } from "@modelcontextprotocol/server";
import { messageOf } from "../core/errors.ts";
import type { Principal, Tool } from "../core/tool.ts";
import type { SessionCalls } from "../runtime/session-calls.ts";

interface ListOptions {
  calls: SessionCalls;
  principal: Principal;
  signal: AbortSignal;
  /** True if an operator has stopped the tool. */
  isStopped?(tool: string): Promise<boolean>;
  warn(message: string): void;
}

/** The tools that one caller is shown, kept up to date with their sources. */
export class ToolList {
  private all = new Map<string, Tool>();
  /** The latest list, as JSON. */
  private shown?: string;
  private readonly warned = new Set<string>();
  private readonly listeners = new Set<() => void>();

  constructor(private readonly options: ListOptions) {
    const stop = options.calls.watchTools(() => this.refresh());
    options.signal.addEventListener("abort", stop);
  }

  async list(): Promise<McpTool[]> {
    const { calls, principal, signal, isStopped } = this.options;
    const { all, usable, problems } = await calls.listTools(principal, signal);
    for (const problem of problems) this.warn(problem);
    this.all = new Map(all.map((tool) => [tool.name, tool]));
    const stopped = await Promise.all(usable.map(({ name }) => isStopped?.(name)));
    const tools = usable.filter((_tool, index) => !stopped[index]).map(describe);
    const [before, now] = [this.shown, JSON.stringify(tools)];
    this.shown = now;
    if (before !== undefined && before !== now) for (const listener of this.listeners) listener();
    return tools;
  }

  /** Lists the tools again in the background, so that the listeners hear if they have changed. */
  refresh(): void {
    this.list().catch((error) => this.warn(messageOf(error)));
  }

  /** Finds a tool that is not shown too, so that the gate can record its refusal. */
  async find(name: string): Promise<Tool | undefined> {
    if (!this.all.has(name)) await this.list();
    return this.all.get(name);
  }

  onChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private warn(message: string): void {
    if (!this.warned.has(message)) this.options.warn(message);
    this.warned.add(message);
  }
}

function describe({ name, description, schema, dialect, outputSchema, risk }: Tool): McpTool {
  const annotations = { readOnlyHint: risk === "read" };
  const inputSchema = { ...(dialect && { $schema: dialect }), ...schema };
  return { name, description, inputSchema, ...(outputSchema && { outputSchema }), annotations } as McpTool;
}
