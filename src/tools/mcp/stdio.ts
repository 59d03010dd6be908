import { once } from "node:events";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { deserializeMessage, type JSONRPCMessage, type Transport } from "@modelcontextprotocol/client";
import type { Environment } from "../../core/environment.ts";
import { messageOf } from "../../core/errors.ts";
import type { Secrets } from "../../core/secrets.ts";
import { tail } from "../../core/text.ts";
import { mcpCauses } from "../../core/wording/mcp.ts";
import { codeOf } from "../../system/errors.ts";
import { type ProcessGroup, startGroup } from "../../system/process-group.ts";
import type { ServerGrant, ServerPolicy } from "../../workspace/sandbox/server/grant.ts";
import { NotSent } from "./failures.ts";
import { MCP_LIMITS } from "./limits.ts";
import { printable } from "./printable.ts";
import { builtInPolicy } from "./sandbox.ts";
import type { StdioServer } from "./servers.ts";

const INHERITED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_ALL|LC_CTYPE|TZ|TE?MP|TMPDIR|PATHEXT|COMSPEC|SYSTEM(ROOT|DRIVE)|WINDIR|USER(NAME|PROFILE)|(LOCAL)?APPDATA|PROGRAMFILES)$/i;
const KEPT_CHARS = 8000;
const SHOWN_CHARS = 300;
/** The requests that may have a server read its folders. */
const READS = /^(tools\/call|resources\/|prompts\/get)/;

export interface StdioHost {
  /** How to grant a confined server a host, if not in its own settings. */
  hostRemedy?(host: string): string;
  name: string;
  env: Environment;
  cwd: string;
  secrets: Secrets;
  isHosted?: boolean;
  /** What stays hidden and protected in a confined server's folders. By default, what is so without any settings. */
  policy?(): ServerPolicy;
  report?(problem: string): void;
}

/** The client's own stdio transport signals only the first process, passes on process.env, and starts a server twice. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** The end of what the server wrote there. With `pid`, this is also how the client recognises a stdio transport. */
  stderr = "";
  pid: number | undefined;
  /** Why the connection ended. */
  ending: string | undefined;

  private group: (ProcessGroup & { whyOutdated?(): string | undefined }) | undefined;
  private starting: Promise<ProcessGroup> | undefined;
  /** The sandbox has stopped it, and nothing more that it says is heard. */
  private isCutOff = false;
  private closing: Promise<void> | undefined;
  private strayLine = "";
  private pieces: Buffer[] = [];
  private bytes = 0;

  constructor(
    private readonly server: StdioServer,
    private readonly host: StdioHost,
  ) {}

  async start(): Promise<void> {
    if (this.closing) throw new NotSent(mcpCauses.closed);
    const cwd = resolve(this.host.cwd, this.server.cwd ?? ".");
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new NotSent(mcpCauses.noFolder(cwd));
    const { sandbox } = this.server;
    this.starting = sandbox ? this.startConfined(cwd, sandbox) : this.startUnconfined(cwd);
    this.group = await this.starting;

    const { leader } = this.group;
    this.pid = leader.pid;
    leader.stdin.on("error", () => {});
    leader.stdout.on("data", (chunk: Buffer) => this.receive(chunk)).on("end", () => void this.close());
    leader.stderr.setEncoding("utf8").on("data", (text: string) => {
      if (!this.isCutOff) this.stderr = tail(this.stderr + text, KEPT_CHARS);
    });
    leader.once("exit", (code, signal) => {
      this.ending ??= mcpCauses.exited(code ?? String(signal));
      void this.close();
    });
  }

  send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve, reject) => {
      const refuse = async () => {
        const closed = this.close();
        // A call is refused before the close can make it look unanswered. The rest wait to learn the exit code.
        if (!("method" in message && message.method === "tools/call")) await closed;
        reject(new NotSent(this.ending ?? mcpCauses.closed));
      };
      const reads = !this.closing && "method" in message && READS.test(message.method);
      const outdated = reads && this.group?.whyOutdated?.();
      if (outdated) this.cutOff(outdated);
      if (!this.group || this.closing) return void refuse();
      this.group.leader.stdin.write(`${JSON.stringify(message)}\n`, (error) => (error ? refuse() : resolve()));
    });
  }

  get isOpen(): boolean {
    return !this.closing;
  }

  close(): Promise<void> {
    this.closing ??= Promise.resolve(this.starting?.catch(() => undefined))
      .then((group) => group?.stop())
      .then(() => this.onclose?.());
    return this.closing;
  }

  /** What the server printed besides MCP, fit to show. */
  get lastWords(): string {
    const fit = (text: string) => printable(this.host.secrets.mask(text), KEPT_CHARS);
    const [stray, stderr] = [printable(fit(this.strayLine), 100), tail(fit(this.stderr), SHOWN_CHARS)];
    return [stray && mcpCauses.strayOutput(stray), stderr && mcpCauses.stderr(stderr)].filter(Boolean).join(" ");
  }

  private async startUnconfined(cwd: string): Promise<ProcessGroup> {
    const { command, args = [], env } = this.server;
    const inherited = Object.entries(this.host.env).filter(([name]) => INHERITED.test(name));
    const group = startGroup(command, args, cwd, { ...Object.fromEntries(inherited), ...env });
    await once(group.leader, "spawn").catch((error) => {
      throw new NotSent(mcpCauses.noProgram(command, String(codeOf(error))));
    });
    return group;
  }

  private async startConfined(cwd: string, grant: ServerGrant): Promise<ProcessGroup> {
    const { command, args = [], env = {} } = this.server;
    const { host } = this;
    try {
      const { startConfined } = await import("../../workspace/sandbox/server/index.ts");
      return await startConfined({
        ...{ command, args, env, cwd, grant },
        base: resolve(host.cwd),
        hostEnv: host.env,
        policy: host.policy?.() ?? builtInPolicy(host.cwd),
        isHosted: host.isHosted,
        hostRemedy: host.hostRemedy,
        onRefused: (problem) => host.report?.(printable(host.secrets.mask(`MCP server ${host.name} ${problem}`), 1000)),
        onStopped: (why) => this.cutOff(why),
      });
    } catch (error) {
      throw new NotSent(messageOf(error));
    }
  }

  private cutOff(why: string): void {
    this.ending ??= why;
    this.isCutOff = true;
    void this.close();
  }

  private receive(chunk: Buffer): void {
    if (this.isCutOff) return;
    for (let start = 0; start < chunk.length && this.bytes <= MCP_LIMITS.messageBytes; ) {
      const newline = chunk.indexOf(10, start);
      const piece = chunk.subarray(start, newline < 0 ? chunk.length : newline);
      start += piece.length + 1;
      this.pieces.push(piece);
      this.bytes += piece.length;
      if (this.bytes > MCP_LIMITS.messageBytes) {
        this.ending ??= mcpCauses.tooLarge(MCP_LIMITS.messageBytes);
        this.pieces = [];
        void this.close();
      } else if (newline >= 0) {
        const line = Buffer.concat(this.pieces).toString().trim();
        [this.pieces, this.bytes] = [[], 0];
        if (line) this.deliver(line);
      }
    }
  }

  /** Many servers log to stdout by mistake, and work all the same. */
  private deliver(line: string): void {
    const message = messageIn(line);
    if (message) this.onmessage?.(message);
    else this.strayLine = line.slice(0, KEPT_CHARS);
  }
}

function messageIn(line: string): JSONRPCMessage | undefined {
  try {
    return line.startsWith("{") ? deserializeMessage(line) : undefined;
  } catch {
    return undefined;
  }
}
