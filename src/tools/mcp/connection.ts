import {
  type CallToolResult,
  type GetPromptResult,
  type McpSubscription,
  type Prompt,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  type Tool,
} from "@modelcontextprotocol/client";
import manifest from "../../../package.json" with { type: "json" };
import { ToolError } from "../../core/errors.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import type { ToolContext } from "../../core/tool.ts";
import { mcpCauses, mcpWords } from "../../core/wording/mcp.ts";
import { beyondGrant } from "../../workspace/sandbox/hints.ts";
import { type Caller, Callers, type Sender } from "./callers.ts";
import { causeOf, isRefusal } from "./causes.ts";
import { callResultIn, McpClient, resultSchema } from "./client.ts";
import type { ListedTool } from "./definitions.ts";
import { NotSent, SignInNeeded } from "./failures.ts";
import { HttpTransport, notSentIn } from "./http.ts";
import { MCP_DEFAULTS } from "./limits.ts";
import { type Listing, listAllTools } from "./listing.ts";
import { type AccountOptions, accountOf } from "./oauth/account.ts";
import { printable } from "./printable.ts";
import { RESOURCE_TOOLS } from "./resource-tools.ts";
import { askForResources, isListed } from "./resources.ts";
import { toolResultOf } from "./results.ts";
import type { McpServer } from "./servers.ts";
import { type StdioHost, StdioTransport } from "./stdio.ts";
import { progressOf, type TaskChannel, type TaskHandle, taskIn } from "./tasks.ts";

export interface ConnectionOptions extends AccountOptions, StdioHost {
  server: McpServer;
  idleTimeoutMs: number;
  /**
   * A connection opens with a probe, which asks whether the server speaks revision 2026-07-28 or later. This is how
   * long a stdio server may ignore it before it is sent `initialize`. Without a time, no probe is sent.
   */
  probeMs: number | undefined;
  onToolsChanged(): void;
  onClose(): void;
}

const ANY_OBJECT = resultSchema((result) => (isObject(result) ? (result as JsonObject) : undefined));

/** One process of a server, or one HTTP session with it. Once it has closed, its `Link` makes another. */
export class Connection {
  private readonly transport: StdioTransport | HttpTransport;
  private readonly callers: Callers;
  private readonly client: McpClient;
  private isSubscriptionLost = false;

  constructor(private readonly options: ConnectionOptions) {
    const { name, server, env, idleTimeoutMs, probeMs, onToolsChanged, onClose } = options;
    this.transport =
      "url" in server
        ? new HttpTransport(server, env, accountOf(name, server, options))
        : new StdioTransport(server, options);
    this.callers = new Callers(name, idleTimeoutMs);
    const probe = "url" in server ? {} : { timeoutMs: probeMs };
    this.client = new McpClient(
      { name: "legato", version: manifest.version },
      {
        versionNegotiation: { mode: probeMs === undefined ? "legacy" : "auto", probe },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: onToolsChanged } },
      },
      this.callers,
    );
    this.client.onclose = onClose;
  }

  // Opening and closing

  get isOpen(): boolean {
    return this.transport.isOpen;
  }

  async open(): Promise<void> {
    await this.client.connect(this.transport, { timeout: this.options.idleTimeoutMs });
    this.watch(this.client.autoOpenedSubscription);
  }

  close(): Promise<void> {
    return this.transport.close();
  }

  /** A newer server announces changes on a stream that may break, and changes may then have been missed. */
  private watch(subscription: McpSubscription | undefined): void {
    this.isSubscriptionLost = false;
    void subscription?.closed.then(() => {
      this.isSubscriptionLost = true;
      this.options.onToolsChanged();
    });
  }

  // What the server offers

  /** What the server says about how to use it. */
  get instructions(): string {
    return this.client.getInstructions() ?? "";
  }

  /** `extension`: it may answer any call with a task. `on-request`: only a call that asks for one. */
  get tasks(): "extension" | "on-request" | undefined {
    if (this.client.hasTasksExtension) return "extension";
    return this.client.getServerCapabilities()?.tasks?.requests?.tools?.call ? "on-request" : undefined;
  }

  offers(feature: "tools" | "resources" | "prompts"): boolean {
    return this.client.getServerCapabilities()?.[feature] !== undefined;
  }

  async listTools(): Promise<Listing> {
    if (!this.offers("tools")) return { tools: [], expiresAt: Infinity };
    const options = { timeout: this.options.idleTimeoutMs };
    if (this.isSubscriptionLost) this.watch(await this.client.listen({ toolsListChanged: true }, options));
    return listAllTools(this.client, options);
  }

  async listPrompts(signal: AbortSignal): Promise<Prompt[]> {
    return (await this.client.listPrompts(undefined, { signal, timeout: this.options.idleTimeoutMs })).prompts;
  }

  // Requests. Each throws NotSent if it certainly did not reach the server, and otherwise a ToolError.

  /** Gives the tool's result or, if the server has started a task, the start of a job. `asTask` asks for one. */
  async call(tool: ListedTool, input: JsonObject, context: ToolContext, asTask: boolean) {
    const notes = new Set<string>();
    const request: Sender<CallToolResult> = (options, heard) => {
      if (RESOURCE_TOOLS.includes(tool)) return askForResources(this.client, tool.name, input, options);
      return this.client.callTool(
        { name: tool.name, arguments: input, ...(asTask && { task: { ttl: MCP_DEFAULTS.taskKeptMs } }) },
        {
          ...options,
          // Without its output schema: a result that strays from it is still the result of a call that ran.
          toolDefinition: { name: tool.name, inputSchema: tool.inputSchema ?? {} } as Tool,
          onprogress: ({ message, progress, total }) => {
            heard();
            const text = message ?? (total ? `${progress} of ${total}` : String(progress));
            context.progress(this.fit(text), { progress, total });
          },
        },
      );
    };
    const answer = await this.send(context, request, notes);
    const task = taskIn(answer);
    if (task) return { job: { taskId: task.taskId }, ...progressOf(task, this.fit) };
    return toolResultOf(answer, this.options.secrets, [...notes, ...this.sandboxHint(answer)]);
  }

  /** A server does not know that it is confined, so its own error would send the model looking in the wrong place. */
  private sandboxHint({ isError, content = [] }: CallToolResult): string[] {
    const { name, server } = this.options;
    if (!isError || "url" in server || !server.sandbox) return [];
    const isLikely = content.some((block) => block.type === "text" && beyondGrant(block.text));
    return isLikely ? [mcpWords.sandboxed(name)] : [];
  }

  listsResource(uri: string, signal: AbortSignal): Promise<boolean> {
    return this.send({ signal }, (options) => isListed(this.client, uri, options));
  }

  getPrompt(name: string, args: Record<string, string>, signal: AbortSignal): Promise<GetPromptResult> {
    return this.send({ signal }, (options) => this.client.getPrompt({ name, arguments: args }, options));
  }

  channelOf({ taskId }: TaskHandle, signal: AbortSignal): TaskChannel {
    const { name, secrets, idleTimeoutMs: timeout } = this.options;
    return {
      ask: async (method) => {
        try {
          return { result: await this.client.request({ method, params: { taskId } }, ANY_OBJECT, { signal, timeout }) };
        } catch (error) {
          if (error instanceof NotSent) throw error;
          if (!isRefusal(error)) throw new ToolError(mcpWords.unanswered(name, this.explain(error)));
          const isUnknownTask = error.code === ProtocolErrorCode.InvalidParams;
          return { refusal: { message: this.fit(error.message), isUnknownTask } };
        }
      },
      read(answer) {
        const result = callResultIn(answer);
        if (result) return toolResultOf(result, secrets);
        throw new ToolError(mcpWords.unanswered(name, mcpCauses.malformed), { outcome: "unknown" });
      },
      fit: this.fit,
    };
  }

  /** `notes` gets what the model should know of the questions that the server asked meanwhile. */
  private async send<Result>(caller: Caller, request: Sender<Result>, notes = new Set<string>()): Promise<Result> {
    const { name } = this.options;
    if (caller.signal.aborted) throw new NotSent(mcpCauses.cancelled);
    if (!this.isOpen) throw new NotSent(mcpCauses.closed);
    try {
      return await this.callers.send(caller, notes, request);
    } catch (error) {
      if (error instanceof NotSent) throw error;
      const noted = (text: string) => [text, ...notes].join("\n");
      if (isRefusal(error)) {
        const outcome = error.code === ProtocolErrorCode.InvalidParams ? "invalid" : "failed";
        throw new ToolError(noted(mcpWords.refused(name, this.fit(error.message))), { outcome });
      }
      const cause = caller.signal.aborted ? mcpCauses.cancelled : this.explain(error);
      throw new ToolError(noted(mcpWords.unanswered(name, cause)), { outcome: "unknown", transient: true });
    }
  }

  // What went wrong

  /** One line with the cause, and the server's last words. */
  explain(error?: unknown): string {
    const { transport, options } = this;
    return `${this.fit(causeOf(error, transport, options.idleTimeoutMs))} ${transport.lastWords}`.trimEnd();
  }

  /** Some older servers exit on any first message but `initialize`. */
  diedOfProbe(error: unknown): boolean {
    const isProbe = error instanceof SdkError && error.code === SdkErrorCode.EraNegotiationFailed;
    return isProbe && this.transport instanceof StdioTransport;
  }

  /** A newer server that was slow to start has read the probe after all, and so refuses the `initialize` that followed. */
  missedProbe(error: unknown): boolean {
    const isWrongVersion = isRefusal(error) && error.code === ProtocolErrorCode.UnsupportedProtocolVersion;
    return isWrongVersion && this.transport instanceof StdioTransport;
  }

  needsSignIn(error: unknown): boolean {
    return notSentIn(error) instanceof SignInNeeded;
  }

  /** The server's own text, as one masked line. */
  private fit = (text: string): string => printable(this.options.secrets.mask(text), 500);
}
