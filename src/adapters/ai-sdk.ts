import { LegatoError } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import type { AiSdkTool } from "../providers/ai-sdk/specification.ts";
import { lastOutput, needsApproval } from "../providers/ai-sdk/tools.ts";
import { objectsOf } from "../providers/fields.ts";
import type { Session } from "../runtime/options.ts";
import { type FrameworkCall, Governor, type ToolTraits } from "./governor.ts";

interface CallOptions {
  toolCallId: string;
  messages?: { content: unknown }[];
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
  const governor = new Governor(session, "ai-sdk", Object.keys(toolSet), traits as Record<string, ToolTraits>);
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
    key: new History(options).keyOf(options.toolCallId),
    input,
    signal: options.abortSignal,
    needsApproval: () => needsApproval(tool, input, options),
  });
  return {
    ...tool,
    async needsApproval(input: unknown, options: CallOptions) {
      const history = new History(options);
      if (history.denials.size > 0) await governor.recordDenials((key) => history.denials.get(key));
      const call = callOf(input, options);
      // The SDK asks again once it has an answer, and refuses the call unless it hears the same.
      return history.approved.has(call.key) || governor.asks(call);
    },
    async execute(input: never, options: CallOptions) {
      const call = callOf(input, options);
      const result = await governor.run(
        call,
        (context) => lastOutput(tool.execute?.(input, { ...options, abortSignal: context.signal } as never), context),
        () => new History(options).approved.has(call.key),
      );
      if (result.outcome === "ok") return result.output;
      throw new Error(result.output);
    },
  };
}

/** What the messages say of earlier calls, by key. */
class History {
  readonly approved = new Set<string>();
  /** With the user's reason. */
  readonly denials = new Map<string, string>();
  private readonly results = new Map<unknown, number>();

  constructor({ messages = [] }: CallOptions) {
    const asked = new Map<unknown, string>();
    for (const part of messages.flatMap(({ content }) => objectsOf(content))) {
      const { type, toolCallId, approvalId, approved, reason } = part;
      const key = asked.get(approvalId);
      if (type === "tool-result") this.results.set(toolCallId, (this.results.get(toolCallId) ?? 0) + 1);
      else if (type === "tool-approval-request") asked.set(approvalId, this.keyOf(String(toolCallId)));
      else if (type !== "tool-approval-response" || key === undefined) continue;
      else if (approved === true) this.approved.add(key);
      else this.denials.set(key, typeof reason === "string" ? reason : "");
    }
  }

  /** Some providers number their calls from 0 in every response, so an id that has had a result names a new call. */
  keyOf(id: string): string {
    const earlier = this.results.get(id);
    return earlier ? `${id}#${earlier + 1}` : id;
  }
}
