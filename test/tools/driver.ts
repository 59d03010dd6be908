import { expect } from "vitest";
import { ToolError } from "../../src/core/errors.ts";
import type { JsonObject } from "../../src/core/json.ts";
import type { Execution, FileKnowledge, Plan, SessionView, Tool } from "../../src/core/tool.ts";
import { sameEntry } from "../../src/core/workspace.ts";
import { artifactTool } from "../../src/tools/artifact.ts";
import { workspaceTools } from "../../src/tools/builtin.ts";
import { type FileWorkspace, openWorkspace } from "../../src/workspace/index.ts";
import { type Files, tempFolder } from "../workspace/folders.ts";

/** Calls the built-in tools directly, and holds each to its side of the contract with the gate. */
export class ToolDriver {
  readonly known = new Map<string, FileKnowledge>();
  readonly artifacts = new Map<string, string>();
  readonly tools: Tool[];
  readonly root: string;
  lastPlan: Plan | undefined;
  private readonly session: SessionView = {
    knowledge: (path) => this.known.get(path),
    blob: async () => undefined,
    artifact: async (call) => this.artifacts.get(call),
  };

  constructor(
    readonly workspace: FileWorkspace,
    env: Record<string, string> = {},
  ) {
    this.root = workspace.root;
    this.tools = [...workspaceTools(workspace, { env: { PATH: "/usr/bin:/bin", ...env } }), artifactTool()];
  }

  async call(name: string, args: JsonObject, signal = new AbortController().signal): Promise<Execution> {
    const tool = this.tool(name);
    const input = await tool.validate(args);
    const context = { signal, idempotencyKey: "k", session: "s", call: "c1", principal: {}, context: undefined };
    const result =
      "plan" in tool
        ? await this.apply(await tool.plan(input, this.session))
        : await tool.execute(input, context, this.session);
    if (tool.risk === "read") expect(String(result.output).length).toBeLessThanOrEqual(tool.outputPolicy.maxChars);
    for (const { path, hash, extent } of result.saw ?? []) {
      const whole = typeof extent === "string" ? extent === "all" : extent.from === 1 && extent.to === extent.total;
      if (hash === null) this.known.delete(path);
      else this.known.set(path, { hash, whole });
    }
    return result;
  }

  async output(name: string, args: JsonObject): Promise<string> {
    return String((await this.call(name, args)).output);
  }

  /** `ok`, or `outcome: message`. */
  outcome(name: string, args: JsonObject, signal?: AbortSignal): Promise<string> {
    return outcomeOf(() => this.call(name, args, signal));
  }

  precheck(name: string, args: JsonObject, settled: string[]): Promise<string> {
    const tool = this.tool(name);
    return outcomeOf(async () =>
      tool.precheck?.(await tool.validate(args), (one) => settled.includes(one), this.session),
    );
  }

  private tool(name: string): Tool {
    const tool = this.tools.find((candidate) => candidate.name === name);
    if (!tool) throw new Error(`There is no tool ${name}.`);
    return tool;
  }

  private async apply(plan: Plan): Promise<Execution> {
    const { workspace } = this;
    const differing = (side: "before" | "after") =>
      plan.changes.filter((change) => !sameEntry(workspace.entry(change.path), change[side]));
    const entries = plan.changes.flatMap(({ before, after }) => [before, after]);
    expect(entries.filter((entry) => entry?.kind === "file" && !plan.blobs.has(entry.hash))).toEqual([]);
    expect(differing("before")).toEqual([]);
    await (await workspace.stage(plan, "ab12", "c1-1")).commit();
    expect(differing("after")).toEqual([]);
    this.lastPlan = plan;
    return plan.result;
  }
}

async function outcomeOf(action: () => Promise<unknown>): Promise<string> {
  try {
    await action();
    return "ok";
  } catch (error) {
    if (error instanceof ToolError) return `${error.outcome}: ${error.message}`;
    throw error;
  }
}

export function toolsOn(files: Files = {}, env?: Record<string, string>): ToolDriver {
  const root = tempFolder(files);
  return new ToolDriver(openWorkspace(root, { protectedFolders: [`${root}/state`] }), env);
}
