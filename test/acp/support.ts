import { Writable } from "node:stream";
import {
  type ContentBlock,
  type CreateElicitationRequest,
  type CreateElicitationResponse,
  client,
  type InitializeRequest,
  type McpServer,
  ndJsonStream,
  PROTOCOL_VERSION,
  type RequestPermissionRequest,
  type SessionNotification,
  type SessionUpdate,
  type ToolCall,
} from "@agentclientprotocol/sdk";
import { cliHarness } from "../support/cli.ts";

type Harness = Awaited<ReturnType<typeof cliHarness>>;

interface Options {
  flags?: string[];
  env?: Record<string, string | undefined>;
  capabilities?: InitializeRequest["clientCapabilities"];
  /** The id of the option to choose, or `cancelled`. */
  answer?(question: RequestPermissionRequest, signal: AbortSignal): string | Promise<string>;
  elicit?(question: CreateElicitationRequest): CreateElicitationResponse;
}

export const command = (line: string) => `<act:run_command>\n${line}\n</act:run_command>\n`;
export const neverAnswers = () => new Promise<string>(() => {});

/** An editor built on the official SDK, connected to the built command. */
export async function connect(
  harness: Harness,
  { flags = harness.model, env, capabilities, answer, elicit }: Options = {},
) {
  // Editors start their agents anywhere, so this is not the workspace.
  const legato = harness.start(["acp", ...flags], { input: null, env, cwd: harness.home.root });
  const notifications: SessionNotification[] = [];
  const questions: RequestPermissionRequest[] = [];
  const stdout = new ReadableStream<Uint8Array>({
    start(controller) {
      const onData = (text: string) => controller.enqueue(Buffer.from(text));
      legato.child.stdout.on("data", onData).on("end", () => controller.close());
    },
  });
  const { agent } = client()
    .onNotification("session/update", ({ params }) => void notifications.push(params))
    .onRequest("session/request_permission", async ({ params, signal }) => {
      questions.push(params);
      const optionId = (await answer?.(params, signal)) ?? "once";
      return { outcome: optionId === "cancelled" ? { outcome: "cancelled" } : { outcome: "selected", optionId } };
    })
    .onRequest("elicitation/create", ({ params }) => elicit(params))
    .connect(ndJsonStream(Writable.toWeb(legato.child.stdin), stdout));
  const hello = await agent.request("initialize", {
    protocolVersion: PROTOCOL_VERSION,
    clientCapabilities: capabilities,
  });

  function thread(sessionId: string) {
    const updates = () => notifications.flatMap((one) => (one.sessionId === sessionId ? one.update : []));
    return {
      sessionId,
      updates,
      ...viewsOf(updates),
      async prompt(given: string | ContentBlock[] = "Do the task.") {
        const prompt: ContentBlock[] = typeof given === "string" ? [{ type: "text", text: given }] : given;
        return (await agent.request("session/prompt", { sessionId, prompt })).stopReason;
      },
      cancel: () => agent.notify("session/cancel", { sessionId }),
      setMode: (modeId: string) => agent.request("session/set_mode", { sessionId, modeId }),
    };
  }
  async function open(cwd = harness.root, mcpServers: McpServer[] = []) {
    const { sessionId, modes } = await agent.request("session/new", { cwd, mcpServers });
    return { ...thread(sessionId), modes };
  }
  return { ...legato, agent, hello, questions, thread, open };
}

function viewsOf(updates: () => SessionUpdate[]) {
  const textOf = (kind: "agent_message_chunk" | "agent_thought_chunk") => () =>
    updates()
      .map((update) => (update.sessionUpdate === kind && update.content.type === "text" ? update.content.text : ""))
      .join("");
  return {
    said: textOf("agent_message_chunk"),
    thought: textOf("agent_thought_chunk"),
    /** Each call as the editor now shows it. Throws if one is announced twice, or updated before it is announced. */
    calls() {
      const calls = new Map<string, ToolCall>();
      for (const update of updates()) {
        if (update.sessionUpdate !== "tool_call" && update.sessionUpdate !== "tool_call_update") continue;
        const known = calls.get(update.toolCallId);
        if (Boolean(known) === (update.sessionUpdate === "tool_call"))
          throw new Error(`Out of order: ${update.toolCallId}`);
        calls.set(update.toolCallId, Object.assign({}, known, update) as ToolCall);
      }
      return [...calls.values()];
    },
  };
}

/** A workspace, a scripted provider, an editor, and one session open in it. */
export async function editing(
  replies: Parameters<typeof cliHarness>[0],
  { files, flags = [], ...options }: Options & { files?: Record<string, string | Uint8Array> } = {},
) {
  const harness = await cliHarness(replies, { files });
  const editor = await connect(harness, { ...options, flags: [...harness.model, ...flags] });
  return { ...harness, editor, session: await editor.open() };
}
