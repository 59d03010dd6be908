import { LegatoError, messageOf } from "../../core/errors.ts";
import { stateFolder } from "../../system/state-folder.ts";
import { unlessAborted } from "../../system/waiting.ts";
import type { ToolSource } from "../define-tool.ts";
import type { LockEntry } from "../lock/entry.ts";
import type { InstallerOptions } from "../lock/installer.ts";
import { withoutScheme } from "../lock/secrets.ts";
import { NotSent } from "../mcp/failures.ts";
import { type McpServer, mcpSource } from "../mcp/index.ts";
import { httpServerOf, stdioServerOf } from "./launch.ts";
import { InstalledTree } from "./npm/tree.ts";
import { readPin } from "./pin.ts";

/** `list` is asked before every round, which is too often to download or hash again. */
const RETRY_MS = 60_000;
const REQUIRED_RETRY_MS = 1000;

/** The tools of one locked server. The first `list` downloads what is missing, and each start checks the code. */
export class LockedServer implements ToolSource {
  private readonly closing = new AbortController();
  private readonly listeners = new Set<() => void>();
  private opening: Promise<ToolSource | undefined> | undefined;
  private failure: { line: string; retryAt: number } | undefined;
  private reported: string | undefined;

  constructor(
    private readonly entry: LockEntry,
    private readonly secrets: Record<string, string>,
    private readonly options: InstallerOptions,
  ) {}

  async list(signal: AbortSignal): ReturnType<ToolSource["list"]> {
    if (this.failure && Date.now() >= this.failure.retryAt) [this.opening, this.failure] = [undefined, undefined];
    this.opening ??= this.open().catch((error) => {
      const retryAt = Date.now() + (this.options.required ? REQUIRED_RETRY_MS : RETRY_MS);
      this.failure = { line: `MCP server ${this.entry.name} is held. ${messageOf(error)}`, retryAt };
      return undefined;
    });
    const source = await unlessAborted(this.opening, signal);
    if (source) return source.list(signal);
    const line = this.failure?.line;
    if (!line) return { tools: [], problems: [], missing: [`MCP server ${this.entry.name} is still being installed.`] };
    const problems = line === this.reported ? [] : [line];
    this.reported = line;
    return { tools: [], problems, missing: [line] };
  }

  watch(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  async close(): Promise<void> {
    this.closing.abort();
    await (await this.opening)?.close();
  }

  private async open(): Promise<ToolSource> {
    const { entry, secrets, options } = this;
    const pin = readPin(entry.pin);
    if (pin.type === "remote") return this.connect(httpServerOf(entry, pin, secrets));

    const tree = new InstalledTree(stateFolder(options.env), pin.packages);
    if (!tree.exists) await (await import("./npm/package.ts")).installPinned(tree, options.env, this.closing.signal);
    await tree.verify(entry.integrity);
    let isJustVerified = true;
    // A server that has exited is started again, perhaps days later.
    const beforeStart = async () => {
      try {
        if (!isJustVerified) await tree.verify(entry.integrity);
        isJustVerified = false;
      } catch (error) {
        throw error instanceof LegatoError ? new NotSent(error.message) : error;
      }
    };
    return this.connect(stdioServerOf(entry, pin, { secrets, code: tree.code, place: options }), beforeStart);
  }

  private connect(server: McpServer, beforeStart?: () => Promise<void>): ToolSource {
    const { name } = this.entry;
    const { env, root, mcpTools, startTimeoutMs, required = false } = this.options;
    const masked = Object.entries(this.secrets).map(([key, value]) => [`${name}.${key}`, withoutScheme(value)]);
    const given = { servers: { [name]: server }, tools: mcpTools, env, cwd: root, startTimeoutMs };
    const source = mcpSource(given, required, { beforeStart, masked: Object.fromEntries(masked) });
    source.watch?.(() => {
      for (const listener of this.listeners) listener();
    });
    return source;
  }
}
