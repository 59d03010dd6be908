import {
  type CallToolResult,
  type GetPromptResult,
  type McpSubscription,
  type Prompt,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Tool,
} from "@modelcontextprotocol/client";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import manifest from "../../../package.json" with { type: "json" };
import type { Environment } from "../../core/environment.ts";
import { messageOf, ToolError } from "../../core/errors.ts";
import { isObject, type JsonObject } from "../../core/json.ts";
import type { Secrets } from "../../core/secrets.ts";
import type { ToolContext } from "../../core/tool.ts";
import { mcpCauses, mcpWords } from "../../core/wording/mcp.ts";
import { type Caller, Callers, type Sender } from "./callers.ts";
import type { ListedTool } from "./definitions.ts";
import { NotSent, SignInNeeded } from "./failures.ts";
import { ANSWER_LOST, connectionFailureOf, HttpTransport, notSentIn } from "./http.ts";
import { MCP_DEFAULTS } from "./limits.ts";
import { type Listing, readPages, type ToolsPage } from "./listing.ts";
import { type AccountOptions, accountOf } from "./oauth/account.ts";
import { printable } from "./printable.ts";
import { RESOURCE_TOOLS } from "./resource-tools.ts";
import { askForResources, isListed } from "./resources.ts";
import { toolResultOf } from "./results.ts";
import type { McpServer } from "./servers.ts";
import { type StdioHost, StdioTransport } from "./stdio.ts";
import { CALL_RESULT, TaskClient } from "./task-client.ts";
import type { TaskChannel, TaskHandle } from "./tasks.ts";

export interface ConnectionOptions extends AccountOptions, StdioHost {
  name: string;
  server: McpServer;
  env: Environment;
  cwd: string;
  secrets: Secrets;
  idleTimeoutMs: number;
  /** How long a stdio server may ignore the newer generation's greeting. With none, it gets only the older one. */
  probeMs: number | undefined;
  onToolsChanged(): void;
  onClose(): void;
}

/** The client's own schema would refuse a whole page over one bad tool. */
const TOOLS_PAGE: StandardSchemaV1<unknown, ToolsPage> = {
  "~standard": {
    version: 1,
    vendor: "legato",
    validate: (page) =>
      isObject(page) && Array.isArray(page.tools)
        ? { value: { tools: page.tools, nextCursor: page.nextCursor, ttlMs: page.ttlMs } }
        : { issues: [{ message: "no tools" }] },
  },
};

const ANY_OBJECT: StandardSchemaV1<unknown, JsonObject> = {
  "~standard": {
    version: 1,
    vendor: "legato",
    validate: (value) =>
      isObject(value) ? { value: value as JsonObject } : { issues: [{ message: "not an object" }] },
  },
};

/** One life of one server: a process, or an HTTP session. */
export class Connection {
  private readonly client: TaskClient;
  private readonly transport: StdioTransport | HttpTransport;
  private readonly callers: Callers;
  private isSubscriptionLost = false;

  constructor(private readonly options: ConnectionOptions) {
    const { server, probeMs, onToolsChanged, onClose } = options;
    this.transport =
      "url" in server
        ? new HttpTransport(server, options.env, accountOf(options.name, server, options))
        : new StdioTransport(server, options);
    const probe = "url" in server ? {} : { timeoutMs: probeMs };
    this.callers = new Callers(options.name, options.idleTimeoutMs);
    this.client = new TaskClient(
      { name: "legato", version: manifest.version },
      {
        versionNegotiation: { mode: probeMs === undefined ? "legacy" : "auto", probe },
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: onToolsChanged } },
      },
      this.callers,
    );
    this.client.onclose = onClose;
  }

  get isOpen(): boolean {
    return this.transport.isOpen;
  }

  async open(): Promise<void> {
    await this.client.connect(this.transport, { timeout: this.options.idleTimeoutMs });
    this.watch(this.client.autoOpenedSubscription);
  }

  /** Some servers of the older generation exit on any first message but `initialize`. */
  diedOfProbe(error: unknown): boolean {
    const isProbe = error instanceof SdkError && error.code === SdkErrorCode.EraNegotiationFailed;
    return isProbe && this.transport instanceof StdioTransport;
  }

  /** A server that was slow to start has read the probe after all, and so refuses the older greeting that followed. */
  missedProbe(error: unknown): boolean {
    const isRefusal = error instanceof ProtocolError && error.code === ProtocolErrorCode.UnsupportedProtocolVersion;
    return isRefusal && this.transport instanceof StdioTransport;
  }

  needsSignIn(error: unknown): boolean {
    return notSentIn(error) instanceof SignInNeeded;
  }

  /** What the server says about how to use it. */
  get instructions(): string {
    return this.client.getInstructions() ?? "";
  }

  async listTools(): Promise<Listing> {
    if (!this.client.getServerCapabilities()?.tools) return { tools: [], expiresAt: Infinity };
    const options = { timeout: this.options.idleTimeoutMs };
    if (this.isSubscriptionLost) this.watch(await this.client.listen({ toolsListChanged: true }, options));
    return readPages((params) => this.client.request({ method: "tools/list", params }, TOOLS_PAGE, options));
  }

  /** `extension`: it may answer any call with a task. `on-request`: only a call that asks for one. */
  get tasks(): "extension" | "on-request" | undefined {
    if (this.client.hasTasksExtension) return "extension";
    return this.client.getServerCapabilities()?.tasks?.requests?.tools?.call ? "on-request" : undefined;
  }

  channelOf({ taskId }: TaskHandle, signal: AbortSignal): TaskChannel {
    const { name, secrets, idleTimeoutMs: timeout } = this.options;
    return {
      ask: async (method) => {
        try {
          return { result: await this.client.request({ method, params: { taskId } }, ANY_OBJECT, { signal, timeout }) };
        } catch (error) {
          if (error instanceof NotSent) throw error;
          if (!(error instanceof ProtocolError) || error.code === ANSWER_LOST)
            throw new ToolError(mcpWords.unanswered(name, this.causeOf(error)));
          const isUnknownTask = error.code === ProtocolErrorCode.InvalidParams;
          return { refusal: { message: this.fit(error.message), isUnknownTask } };
        }
      },
      read(result) {
        const checked = CALL_RESULT.validate(result);
        if ("value" in checked) return toolResultOf(checked.value as CallToolResult, secrets);
        throw new ToolError(mcpWords.unanswered(name, mcpCauses.malformed), { outcome: "unknown" });
      },
      fit: (text) => this.fit(text),
    };
  }

  get hasResources(): boolean {
    return this.client.getServerCapabilities()?.resources !== undefined;
  }

  listsResource(uri: string, signal: AbortSignal): Promise<boolean> {
    return this.send({ signal }, new Set(), (options) => isListed(this.client, uri, options));
  }

  get hasPrompts(): boolean {
    return this.client.getServerCapabilities()?.prompts !== undefined;
  }

  async listPrompts(signal: AbortSignal): Promise<Prompt[]> {
    return (await this.client.listPrompts(undefined, { signal, timeout: this.options.idleTimeoutMs })).prompts;
  }

  getPrompt(name: string, args: Record<string, string>, signal: AbortSignal): Promise<GetPromptResult> {
    return this.send({ signal }, new Set(), (options) => this.client.getPrompt({ name, arguments: args }, options));
  }

  /** May give a task instead, which `asTask` asks for. `notes` are for the model. Throws NotSent, or a ToolError. */
  async call(tool: ListedTool, input: JsonObject, context: ToolContext, asTask = false) {
    const notes = new Set<string>();
    const answer = await this.send(context, notes, (options, heard) => {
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
    });
    return { answer, notes: [...notes] };
  }

  private async send<Result>(caller: Caller, notes: Set<string>, request: Sender<Result>): Promise<Result> {
    const { name } = this.options;
    if (caller.signal.aborted) throw new NotSent(mcpCauses.cancelled);
    if (!this.isOpen) throw new NotSent(mcpCauses.closed);
    try {
      return await this.callers.send(caller, notes, request);
    } catch (error) {
      if (error instanceof NotSent) throw error;
      const noted = (text: string) => [text, ...notes].join("\n");
      if (error instanceof ProtocolError && error.code !== ANSWER_LOST) {
        const outcome = error.code === ProtocolErrorCode.InvalidParams ? "invalid" : "failed";
        throw new ToolError(noted(mcpWords.refused(name, this.fit(error.message))), { outcome });
      }
      const cause = caller.signal.aborted ? mcpCauses.cancelled : this.causeOf(error);
      throw new ToolError(noted(mcpWords.unanswered(name, cause)), { outcome: "unknown", transient: true });
    }
  }

  close(): Promise<void> {
    return this.transport.close();
  }

  /** One line on what went wrong, and the server's last words. */
  causeOf(error?: unknown): string {
    return `${this.fit(this.describe(error))} ${this.transport.lastWords}`.trimEnd();
  }

  private describe(error: unknown): string {
    const code = error instanceof SdkError ? error.code : undefined;
    const notSent = notSentIn(error);
    if (notSent) return notSent.message;
    if (code === SdkErrorCode.RequestTimeout) return mcpCauses.silent(this.options.idleTimeoutMs);
    if (error instanceof ProtocolError)
      return error.code === ANSWER_LOST ? (this.transport.ending ?? error.message) : error.message;
    if (error instanceof SdkHttpError) return mcpCauses.status(error.status);
    const isMalformed = code === SdkErrorCode.InvalidResult || code === SdkErrorCode.ClientHttpUnexpectedContent;
    if (isMalformed || (error instanceof Error && /^(Syntax|\$?Zod)Error$/.test(error.name)))
      return mcpCauses.malformed;
    const failure = connectionFailureOf(error);
    if (failure) return mcpCauses.unreachable(failure);
    const isHttpProbe = code === SdkErrorCode.EraNegotiationFailed && this.transport instanceof HttpTransport;
    if (isHttpProbe && /unusable reply/.test(messageOf(error))) return mcpCauses.malformed;
    const isCut = error === undefined || code === SdkErrorCode.ConnectionClosed || error instanceof TypeError;
    return this.transport.ending ?? (isCut ? mcpCauses.closed : messageOf(error));
  }

  fit(text: string): string {
    return printable(this.options.secrets.mask(text), 500);
  }

  /** The newer generation sends changes on a stream that may break, and changes may then have been missed. */
  private watch(subscription: McpSubscription | undefined): void {
    this.isSubscriptionLost = false;
    void subscription?.closed.then(() => {
      this.isSubscriptionLost = true;
      this.options.onToolsChanged();
    });
  }
}
