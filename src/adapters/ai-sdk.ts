import { LegatoError } from "../core/errors.ts";
import type { Call } from "../core/journal/call.ts";
import { isObject } from "../core/json.ts";
import { viewOf } from "../core/json-view.ts";
import { asksTheSame } from "../core/session/outside-calls.ts";
import type { ToolContext } from "../core/tool.ts";
import type { AiSdkTool } from "../providers/ai-sdk/specification.ts";
import { fromAiSdkTools, lastOutput, needsApproval } from "../providers/ai-sdk/tools.ts";
import { objectsOf, stringOf } from "../providers/fields.ts";
import type { Session } from "../runtime/options.ts";
import { toTool } from "../tools/define-tool.ts";
import { type FrameworkCall, Governor, type ToolTraits } from "./governor.ts";

interface CallOptions {
  toolCallId: string;
  messages?: { role?: string; content: unknown }[];
  abortSignal?: AbortSignal;
}

type TraitsOf<Tool extends AiSdkTool> =
  NonNullable<Tool["execute"]> extends (input: infer Input, options: never) => infer Output
    ? ToolTraits<Input, Exclude<Awaited<Output>, AsyncIterable<unknown>>>
    : ToolTraits;

/** The same AI SDK tools, whose calls are checked, recorded and never repeated. What policy asks, the SDK asks. */
export function governTools<ToolSet extends Record<string, AiSdkTool>>(
  session: Pick<Session, "id">,
  toolSet: ToolSet,
  traits: { [Name in keyof ToolSet]?: TraitsOf<ToolSet[Name]> } = {},
): ToolSet {
  if (!isObject(toolSet) || typeof toolSet.execute === "function")
    throw new LegatoError("usage", "governTools takes tools by name. Pass an object such as { weather: tool(…) }.");
  const schemaOf = (name: string) =>
    fromAiSdkTools({ [name]: toolSet[name] as AiSdkTool }).map((tool) => toTool(tool))[0]?.schema ?? {};
  const governor = new Governor(
    session,
    "ai-sdk",
    Object.keys(toolSet),
    traits as Record<string, ToolTraits>,
    schemaOf,
  );
  const governed = Object.entries(toolSet).map(([name, tool]) => [name, govern(governor, name, tool)]);
  return Object.fromEntries(governed);
}

function govern(governor: Governor, name: string, tool: AiSdkTool): AiSdkTool {
  if (typeof tool?.execute !== "function")
    throw new LegatoError(
      "usage",
      `Tool ${name} has no execute function, so it cannot be governed. Add it afterwards.`,
    );
  const callOf = (input: unknown, options: CallOptions): FrameworkCall => ({
    tool: name,
    id: options.toolCallId,
    input,
    signal: options.abortSignal,
    heard: { userText: textsOf(options, "user"), instructions: textsOf(options, "system") },
    needsApproval: () => needsApproval(tool, input, options),
  });
  return {
    ...tool,
    async needsApproval(input: unknown, options: CallOptions) {
      const history = new History(options);
      if (history.denials.size > 0) await governor.recordDenials((id, call) => history.reasonToDeny(id, call));
      // The SDK asks again once it has an answer, and refuses the call unless it hears the same.
      return history.approved.has(options.toolCallId) || governor.asks({ ...callOf(input, options), isNew: true });
    },
    async execute(input: never, options: CallOptions) {
      const call = callOf(input, options);
      let cause: unknown;
      const execute = async (context: ToolContext) => {
        try {
          return await lastOutput(tool.execute?.(input, { ...options, abortSignal: context.signal } as never), context);
        } catch (error) {
          cause = error;
          throw error;
        }
      };
      const result = await governor.run(call, execute, () => new History(options).approved.has(call.id));
      if (result.outcome === "ok") return result.output;
      throw new Error(result.output, { cause });
    },
  };
}

/** Files that come with a message are left out, like a run's attachments. */
function textsOf({ messages = [] }: CallOptions, from: string): string[] {
  return messages.flatMap(({ role, content }) => {
    if (role !== from) return [];
    if (typeof content === "string") return content;
    return objectsOf(content).flatMap(({ type, text }) => (type === "text" ? stringOf(text) : []));
  });
}

/** What the messages say of the latest call under each id. */
class History {
  /** Those that have yet to get a result. */
  readonly approved = new Set<unknown>();
  /** With the user's reason. */
  readonly denials = new Map<unknown, string>();
  private readonly inputs = new Map<unknown, unknown>();

  constructor({ messages = [] }: CallOptions) {
    const asked = new Map<unknown, unknown>();
    for (const part of messages.flatMap(({ content }) => objectsOf(content))) {
      const { type, toolCallId, approvalId, approved, reason } = part;
      const id = asked.get(approvalId);
      if (type === "tool-call") {
        this.inputs.set(toolCallId, part.input);
        this.denials.delete(toolCallId);
      }
      if (type === "tool-call" || type === "tool-result") this.approved.delete(toolCallId);
      else if (type === "tool-approval-request") asked.set(approvalId, toolCallId);
      else if (type !== "tool-approval-response" || id === undefined) continue;
      else if (approved === true) this.approved.add(id);
      else this.denials.set(id, typeof reason === "string" ? reason : "");
    }
  }

  /** The response in progress is not among the messages, and may use a denied call's id for another. */
  reasonToDeny(id: string, call: Pick<Call, "tool" | "args">): string | undefined {
    const isSame = this.denials.has(id) && asksTheSame(call, { ...call, args: viewOf(this.inputs.get(id)).args });
    return isSame ? this.denials.get(id) : undefined;
  }
}
