import { LegatoError, ToolError } from "../core/errors.ts";
import { type JsonObject, parseObject } from "../core/json.ts";
import type { Session } from "../runtime/options.ts";
import { type FrameworkCall, Governor, type ToolTraits } from "./governor.ts";

interface RunContext {
  isToolApproved(call: { toolName: string; callId: string }): boolean | undefined;
}

interface Details {
  toolCall?: { callId: string };
  signal?: AbortSignal;
}

/** As much of the SDK's `FunctionTool` as the adapter uses, so that Legato need not depend on the SDK. */
interface FunctionTool {
  type: "function";
  name: string;
  parameters?: JsonObject;
  outputSchema?: unknown;
  invoke(context: RunContext, input: string, details?: Details): Promise<unknown>;
  needsApproval(context: RunContext, input: unknown, callId?: string): Promise<boolean>;
  isEnabled(context: RunContext, agent: unknown): Promise<boolean>;
}

/** The SDK catches what a tool throws, and by default returns these words as if they were its result. */
const CAUGHT_ERROR = /^An error occurred while running the tool\. Please try again\./;

/** The same OpenAI Agents tools, whose calls are checked, recorded and never repeated. What policy asks, the SDK asks. */
export function governTools<Tools extends { type: "function"; name: string }[]>(
  session: Pick<Session, "id">,
  tools: [...Tools],
  traits: Record<string, ToolTraits> = {},
): Tools {
  if (!Array.isArray(tools)) throw new LegatoError("usage", "governTools takes a list of tools, such as [weather].");
  const other = tools.find((tool) => tool?.type !== "function");
  if (other)
    throw new LegatoError(
      "usage",
      `${other.name} is not a function tool, so it cannot be governed. Add it afterwards.`,
    );
  const names = tools.map(({ name }) => name);
  const schemaOf = (name: string) => (tools[names.indexOf(name)] as FunctionTool).parameters ?? {};
  const governor = new Governor(session, "openai-agents", names, traits, schemaOf);
  return tools.map((tool) => govern(governor, tool as FunctionTool, tool === tools[0] ? names : [])) as never;
}

/** `watched` are the tools whose denials this one looks for. */
function govern(governor: Governor, tool: FunctionTool, watched: string[]): FunctionTool {
  const callOf = (context: RunContext, input: unknown, callId: string | undefined): FrameworkCall => ({
    tool: tool.name,
    id: callId ?? crypto.randomUUID(),
    input,
    needsApproval: () => tool.needsApproval(context, input, callId),
  });
  const isApproved = (context: RunContext, callId: string) =>
    context.isToolApproved({ toolName: tool.name, callId }) === true;
  const invoked = new WeakMap<RunContext, Set<string>>();
  return {
    ...tool,
    // This is asked before every turn, and so also after the user has refused a call.
    async isEnabled(context, agent) {
      const isDenied = (callId: string) =>
        watched.some((toolName) => context.isToolApproved({ toolName, callId }) === false);
      if (watched.length > 0) await governor.recordDenials((id) => (isDenied(id) ? "" : undefined));
      return tool.isEnabled(context, agent);
    },
    async needsApproval(context, input, callId) {
      const call = callOf(context, input, callId);
      return governor.asks({ ...call, isNew: !isApproved(context, call.id) });
    },
    async invoke(context, text, details) {
      const input = parseObject(text);
      if (!input) throw new LegatoError("usage", `The arguments of ${tool.name} must be a JSON object.`);
      const call = { ...callOf(context, input, details?.toolCall?.callId), signal: details?.signal };
      // The SDK skips `needsApproval` for an id that has been approved, even when a later response uses it again.
      const ids = invoked.get(context) ?? new Set();
      const isNew = ids.has(call.id) && isApproved(context, call.id);
      invoked.set(context, ids.add(call.id));
      const result = await governor.run(
        { ...call, isNew },
        async ({ signal }) => {
          const output = await tool.invoke(context, text, { ...details, signal });
          if (typeof output === "string" && CAUGHT_ERROR.test(output)) throw new ToolError(output);
          return output;
        },
        // The SDK's "always approve" answers a question that nobody has seen only where policy would offer a grant.
        // It is the one approval that holds for any id.
        ({ scope }, wasAsked) =>
          wasAsked ? isApproved(context, call.id) : scope !== undefined && isApproved(context, crypto.randomUUID()),
      );
      // Words about a refusal would not fit the tool's schema.
      if (result.outcome !== "ok" && tool.outputSchema) throw new Error(result.output);
      return result.output;
    },
  };
}
