import { ToolError } from "../../core/errors.ts";
import type { ToolContext } from "../../core/tool.ts";
import { mcpCauses, mcpWords } from "../../core/wording/mcp.ts";
import { oauthCauses, oauthWords } from "../../core/wording/oauth.ts";
import type { AnyToolDefinition, ToolSource } from "../../tools/define-tool.ts";
import { type McpOptions, mcpSource } from "../../tools/mcp/index.ts";
import { nameOf, prefixOf } from "../../tools/mcp/names.ts";
import type { TracedSource } from "../../tools/provenance.ts";
import type { Accounts, PersonalSource } from "./accounts.ts";

const IDLE_MS = 5 * 60_000;

type Listing = Awaited<ReturnType<ToolSource["list"]>>;

/** One user's MCP connection to one server. It lasts no longer than the sign-in that it was opened with. */
interface Open {
  signIn: string;
  source: ToolSource;
  /** The source as runs are given it. */
  offered: ToolSource;
  calls: number;
  idle: NodeJS.Timeout;
}

/** The tools of a tenant's personal servers. Users share nothing: no token, no MCP session, and no list of tools. */
export class PersonalTools {
  private readonly open = new Map<string, Open>();
  private readonly listeners = new Set<{ key: string; listener(): void }>();

  constructor(
    private readonly accounts: Accounts,
    private readonly settings: McpOptions["tools"],
    private readonly reviewed: (source: TracedSource) => ToolSource,
  ) {}

  /** For one runtime. Until the user connects, a server has one tool, which says how they do. */
  sourcesFor(user: string): ToolSource[] {
    return this.accounts.sources.map((server) => {
      const { name } = server.provenance;
      const connect = this.connectTool(server);
      const remedy = this.accounts.remedyFor(server);
      let last: Listing | undefined;
      return {
        list: async (signal) => {
          const listing = await (await this.opened(user, server))?.offered.list(signal);
          if (listing && !listing.missing?.some((why) => why.endsWith(remedy))) {
            last = listing;
            return listing;
          }
          // Tools that this run was offered stay, and a call of one says how to connect again.
          const problems = last ? [] : [`MCP server ${name} is unavailable: ${oauthCauses.signIn(remedy)}`];
          last = { ...(last?.tools.length ? last : { tools: [connect] }), problems: [] };
          return { ...last, problems };
        },
        watch: (listener) => {
          const entry = { key: keyOf(user, server), listener };
          this.listeners.add(entry);
          return () => this.listeners.delete(entry);
        },
        close: async () => {},
      };
    });
  }

  /** By its name, since only a connected user can list it. */
  has(tool: string): boolean {
    return this.accounts.sources.some(({ provenance }) => tool.startsWith(prefixOf(provenance.name)));
  }

  /** The user has connected or disconnected. Other nodes find that out at their next listing or call. */
  async reset(user: string, server: PersonalSource): Promise<void> {
    await this.end(keyOf(user, server));
    this.announce(keyOf(user, server));
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.open.keys()].map((key) => this.end(key)));
  }

  /** Nothing if the user is not connected. */
  private async opened(user: string, server: PersonalSource): Promise<Open | undefined> {
    const key = keyOf(user, server);
    const signIn = (await this.accounts.of(user, server).status())?.id;
    const known = this.open.get(key);
    known?.idle.refresh();
    if (known?.signIn === signIn) return known;
    void this.end(key);
    if (signIn === undefined) return undefined;

    const { env, oauthStorage, signInRemedy } = this.accounts.optionsFor(user, server);
    const servers = { [server.provenance.name]: server.remote };
    const source = mcpSource({ servers, tools: this.settings, env, oauthStorage }, true, { signInRemedy });
    source.watch?.(() => this.announce(key));
    const open: Open = {
      ...{ signIn, source, calls: 0 },
      offered: this.reviewed({ ...server, ...this.routed(source, server), isPerUser: true }),
      idle: setTimeout(() => (open.calls > 0 ? open.idle.refresh() : this.end(key)), IDLE_MS).unref(),
    };
    this.open.set(key, open);
    return open;
  }

  /** Whoever's list a tool came from, its call goes out on the connection of the user whom the call is for. */
  private routed(source: ToolSource, server: PersonalSource): ToolSource {
    const made = new WeakMap<AnyToolDefinition, AnyToolDefinition>();
    const route = (tool: AnyToolDefinition): AnyToolDefinition => ({
      ...tool,
      execute: (input, context) =>
        this.asCaller(server, tool, context, (own) => {
          if (own.version !== tool.version) throw notSent(server, mcpCauses.changed);
          return own.execute(input, context);
        }),
      riskOf:
        tool.riskOf &&
        ((input, context) => this.asCaller(server, tool, context, (own) => own.riskOf?.(input, context))),
      job: tool.job && {
        poll: (task, context) => this.asCaller(server, tool, context, (own) => own.job?.poll?.(task, context)),
        cancel: (task, context) => this.asCaller(server, tool, context, (own) => own.job?.cancel?.(task, context)),
      },
    });
    return {
      ...source,
      async list(signal) {
        const listing = await source.list(signal);
        for (const tool of listing.tools) if (!made.has(tool)) made.set(tool, route(tool));
        return { ...listing, tools: listing.tools.flatMap((tool) => made.get(tool) ?? []) };
      },
    };
  }

  private async asCaller<Result>(
    server: PersonalSource,
    { name }: AnyToolDefinition,
    { principal: { user }, signal }: ToolContext,
    work: (own: AnyToolDefinition) => Result | undefined,
  ): Promise<NonNullable<Awaited<Result>>> {
    const open = user === undefined ? undefined : await this.opened(user, server);
    if (!open) throw notSent(server, oauthCauses.signIn(this.accounts.remedyFor(server)));
    open.calls++;
    try {
      const { tools, missing = [] } = await open.source.list(signal);
      const own = tools.find((tool) => tool.name === name);
      if (!own) throw notSent(server, missing[0] ?? mcpCauses.changed);
      return (await work(own)) as NonNullable<Awaited<Result>>;
    } finally {
      open.calls--;
    }
  }

  private connectTool(server: PersonalSource): AnyToolDefinition {
    return {
      name: nameOf(server.provenance.name, "connect"),
      description: oauthWords.connectTool(server.provenance.name),
      inputSchema: { type: "object", properties: {} },
      risk: "read",
      feedback: "informative",
      execute: () => {
        throw notSent(server, oauthCauses.signIn(this.accounts.remedyFor(server)));
      },
    };
  }

  private announce(key: string): void {
    for (const entry of this.listeners) if (entry.key === key) entry.listener();
  }

  private async end(key: string): Promise<void> {
    const open = this.open.get(key);
    this.open.delete(key);
    clearTimeout(open?.idle);
    await open?.source.close();
  }
}

const keyOf = (user: string, { provenance }: PersonalSource) => JSON.stringify([user, provenance.name]);

const notSent = ({ provenance }: PersonalSource, cause: string) =>
  new ToolError(mcpWords.notSent(provenance.name, cause));
