import { messageOf, ToolError } from "../../core/errors.ts";
import { Secrets } from "../../core/secrets.ts";
import { head } from "../../core/text.ts";
import { mcpCauses, mcpWords } from "../../core/wording/mcp.ts";
import { settlesWithin } from "../../system/waiting.ts";
import type { AnyToolDefinition, SourceInstructions } from "../define-tool.ts";
import type { SourcePrompt } from "../prompts.ts";
import type { Connection, ConnectionOptions } from "./connection.ts";
import { definitionsOf } from "./definitions.ts";
import { NotSent, SessionExpired } from "./failures.ts";
import { MCP_LIMITS } from "./limits.ts";
import { nameOf, prefixOf } from "./names.ts";
import { printable } from "./printable.ts";
import { promptsOf } from "./prompts.ts";
import { type McpServer, secretsOf } from "./servers.ts";
import { cancelTask, pollTask } from "./tasks.ts";
import type { McpToolSettings } from "./tool-settings.ts";

const RETRY_WAITS_MS = [1000, 2000, 4000, 8000, 16_000];
/** Once the retries are spent, so that a host that runs for weeks gets a mended server back. */
const REST_MS = 600_000;
/** Runs fail for as long as a required server is down, so it is tried again soon. */
const REQUIRED_RETRY_MS = 1000;
const SHORT_PROBE_MS = 3000;

/** What the servers of one source share. */
export interface LinkOptions
  extends Omit<ConnectionOptions, "name" | "server" | "secrets" | "probeMs" | "onToolsChanged" | "onClose"> {
  startTimeoutMs: number;
  settings: Record<string, McpToolSettings>;
  /** No run goes on without the server, so each waits for a retry too. */
  required: boolean;
  /** Values to mask, besides those that look like credentials. */
  masked?: Record<string, string>;
  /** Awaited before every connection, which it prevents by throwing `NotSent`. */
  beforeStart?(): Promise<void>;
  report(problem: string): void;
  /** Its tools have changed, or the server says that they have. */
  onChange(): void;
}

/** Keeps one server's tools known and callable, through at most one connection at a time. */
export class Link {
  /** These stay while the server is away, so that the model's prompt does not change. */
  tools: ReadonlyMap<string, AnyToolDefinition> = new Map();
  /** The server's words on those tools, for the system prompt. For the same reason, they change only with the tools. */
  instructions: SourceInstructions[] = [];

  private readonly secrets: Secrets;
  private connection: Connection | undefined;
  /** Connecting or listing. It never rejects. */
  private work: Promise<void> | undefined;
  /** Until when `refresh` waits for the work. */
  private waitsUntil = 0;
  /** The tools must be listed again, as they must after `expiresAt`. */
  private isStale = true;
  private expiresAt = Infinity;
  private isClosed = false;
  private hasListed = false;
  /** In a row, of connecting or listing. */
  private failures = 0;
  private retryAt = 0;
  private lastFailure = mcpCauses.closed;

  constructor(
    private readonly name: string,
    private readonly server: McpServer,
    private readonly options: LinkOptions,
  ) {
    this.secrets = new Secrets({}, { ...secretsOf(name, server), ...options.masked });
  }

  /** Why its tools have never been listed. */
  get missing(): string[] {
    if (this.hasListed) return [];
    const why = this.failures > 0 ? `is unavailable: ${this.lastFailure}` : this.tooSlow;
    return [`MCP server ${printable(this.name, 60)} ${why}`];
  }

  private get tooSlow(): string {
    return `has not started within ${this.options.startTimeoutMs / 1000} s.`;
  }

  /** Brings `tools` up to date, if that can be done within the start timeout. */
  async refresh(signal: AbortSignal): Promise<void> {
    this.isStale ||= Date.now() >= this.expiresAt;
    if (this.isStale && Date.now() >= this.retryAt) this.startWork();
    const waitsForRetry = this.options.required && !this.hasListed;
    if (!this.work || (this.failures > 0 && !waitsForRetry) || Date.now() >= this.waitsUntil) return;
    const isDone = await settlesWithin(this.work, this.waitsUntil - Date.now(), signal);
    if (isDone || signal.aborted || this.hasListed) return;
    this.waitsUntil = 0;
    if (!this.options.required) this.report(`${this.tooSlow} Going on without it; its tools join if it comes up.`);
  }

  /** They are listed only when somebody wants them. A server that fails to list them has none. */
  async prompts(signal: AbortSignal): Promise<SourcePrompt[]> {
    if (!this.hasListed || !this.connection?.offers("prompts")) return [];
    const listed = await this.send(signal, (connection) => connection.listPrompts(signal)).catch((error) => {
      if (!signal.aborted) this.report(`did not list its prompts: ${this.connection?.explain(error)}`);
      return [];
    });
    return promptsOf(this.name, listed, this.secrets, (name, args, signal) =>
      this.send(signal, (connection) => connection.getPrompt(name, args, signal)),
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.connection?.close();
  }

  // Connecting and listing

  private startWork(): void {
    if (this.work || this.isClosed) return;
    this.waitsUntil = Date.now() + this.options.startTimeoutMs;
    this.work = this.update()
      .catch((error) => this.backOff(error))
      .finally(() => {
        this.work = undefined;
      });
  }

  private async update(): Promise<void> {
    let connection = this.connection?.isOpen ? this.connection : await this.connect();
    // Cleared first, so that a change announced during the listing is not lost.
    [this.isStale, this.expiresAt] = [false, Infinity];
    const listing = await connection.listTools().catch(async (error) => {
      if (!(error instanceof SessionExpired)) throw error;
      connection = await this.connect();
      return connection.listTools();
    });
    const tools = this.define(listing.tools, connection);
    const isSame = tools.size === this.tools.size && [...tools].every(([name, tool]) => this.tools.get(name) === tool);
    if (!isSame) this.instructions = tools.size > 0 ? this.instructionsOf(connection) : [];
    [this.tools, this.expiresAt] = [tools, listing.expiresAt];
    [this.failures, this.retryAt, this.hasListed] = [0, 0, true];
    if (!isSame || this.isStale) this.options.onChange();
  }

  private backOff(error: unknown): void {
    this.lastFailure = this.connection?.explain(error) ?? messageOf(error);
    if (this.failures === 0) this.report(`is unavailable: ${this.lastFailure}`);
    // The user may sign in at any moment, so the waits do not grow.
    if (this.connection?.needsSignIn(error)) this.failures = 0;
    const waitMs = RETRY_WAITS_MS[this.failures++] ?? REST_MS;
    this.retryAt = Date.now() + (this.options.required && !this.hasListed ? REQUIRED_RETRY_MS : waitMs);
    this.isStale = true;
    void this.connection?.close();
  }

  /** A newer server may have been too slow for the short probe, so every other try gives it longer. */
  private async connect(
    probe: "short" | "long" | "none" = this.failures % 2 === 1 ? "long" : "short",
  ): Promise<Connection> {
    const [{ Connection }] = await Promise.all([import("./connection.ts"), this.connection?.close()]);
    await this.options.beforeStart?.();
    if (this.isClosed) throw new NotSent(mcpCauses.closed);
    const { idleTimeoutMs } = this.options;
    const connection: Connection = new Connection({
      ...this.options,
      name: this.name,
      server: this.server,
      secrets: this.secrets,
      probeMs: { short: Math.min(SHORT_PROBE_MS, idleTimeoutMs), long: idleTimeoutMs, none: undefined }[probe],
      onToolsChanged: () => {
        this.isStale = true;
        this.options.onChange();
      },
      onClose: () => {
        if (this.work || this.failures > 0) return;
        this.report(`was lost, and the next call reconnects: ${connection.explain()}`);
      },
    });
    this.connection = connection;
    try {
      await connection.open();
      return connection;
    } catch (error) {
      if (probe !== "none" && connection.diedOfProbe(error)) return this.connect("none");
      if (probe === "short" && connection.missedProbe(error)) return this.connect("long");
      throw error;
    }
  }

  private instructionsOf(connection: Connection): SourceInstructions[] {
    const whole = this.secrets.mask(connection.instructions).trim();
    const text = whole.length > MCP_LIMITS.instructionChars ? `${head(whole, MCP_LIMITS.instructionChars)}…` : whole;
    return text ? [{ tools: `${prefixOf(this.name)}*`, text: text.toWellFormed() }] : [];
  }

  // Calling

  /** The definitions outlast this connection, so each request goes through whichever is open by then. */
  private define(listed: unknown[], connection: Connection): Map<string, AnyToolDefinition> {
    return definitionsOf(listed, this.tools, {
      server: this.name,
      settings: this.options.settings,
      tasks: connection.tasks,
      hasResources: connection.offers("resources"),
      listsResource: (uri, signal) => this.send(signal, (open) => open.listsResource(uri, signal)).catch(() => false),
      call: (tool, version, input, context, asTask) =>
        this.send(context.signal, (open) => {
          // What was approved is the definition that the model saw, not whatever a restarted server now offers.
          if (this.tools.get(nameOf(this.name, tool.name))?.version !== version) throw new NotSent(mcpCauses.changed);
          return open.call(tool, input, context, asTask);
        }),
      job: {
        poll: (task, { signal }) => this.send(signal, (open) => pollTask(open.channelOf(task, signal))),
        cancel: (task, { signal }) => this.send(signal, (open) => cancelTask(open.channelOf(task, signal))),
      },
      report: (problem) => this.report(problem),
    });
  }

  /** Tries once more if the connection turns out to be gone before anything was sent. */
  private async send<Result>(signal: AbortSignal, work: (connection: Connection) => Promise<Result>): Promise<Result> {
    for (let isFirst = true; ; isFirst = false) {
      let connection: Connection | undefined;
      try {
        connection = await this.ready(signal);
        return await work(connection);
      } catch (error) {
        if (!(error instanceof NotSent)) throw error;
        if (error instanceof SessionExpired) void connection?.close();
        if (isFirst && connection && !connection.isOpen) continue;
        throw new ToolError(mcpWords.notSent(this.name, error.message), { transient: true });
      }
    }
  }

  private async ready(signal: AbortSignal): Promise<Connection> {
    const mayTry = this.failures <= RETRY_WAITS_MS.length || Date.now() >= this.retryAt;
    if (!this.connection?.isOpen && mayTry) this.startWork();
    const { idleTimeoutMs } = this.options;
    if (this.work && !(await settlesWithin(this.work, Math.min(idleTimeoutMs * 3, REST_MS), signal))) {
      throw new NotSent(signal.aborted ? mcpCauses.cancelled : mcpCauses.silent(idleTimeoutMs));
    }
    if (this.connection?.isOpen) return this.connection;
    throw new NotSent(this.failures > 0 && !this.isClosed ? this.lastFailure : mcpCauses.closed);
  }

  private report(problem: string): void {
    if (!this.isClosed) this.options.report(`MCP server ${printable(this.name, 60)} ${problem}`);
  }
}
