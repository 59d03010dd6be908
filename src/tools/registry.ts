import { setMaxListeners } from "node:events";
import { CALL_TOOL, CANCEL_JOB, WITHDRAW } from "../core/control-tools.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import { jobControlOf } from "../core/executor/job-check.ts";
import { TASK } from "../core/task-ids.ts";
import { TODO } from "../core/todos.ts";
import { weighTokens } from "../core/tokens.ts";
import type { Tool } from "../core/tool.ts";
import { mcpWords } from "../core/wording/mcp.ts";
import { nameMatcher } from "../policy/globs.ts";
import { artifactTool } from "./artifact.ts";
import { cancelJobTool, controlTools, withdrawTool } from "./control.ts";
import { deferralTools } from "./deferred.ts";
import { type AnyToolDefinition, type SourceInstructions, type ToolSource, toTool } from "./define-tool.ts";
import type { SourcePrompt } from "./prompts.ts";
import { SchemaChecker } from "./schema.ts";
import { compareVersions } from "./versions.ts";

const RESERVED = ["find_tools", CALL_TOOL, WITHDRAW];
/** These are common words, so a host's own tool of that name takes the built-in one's place. */
const GIVE_WAY = [TASK, TODO];
/** Made once, since a server has a registry for each run. */
const FIXED = {
  artifacts: artifactTool(),
  controls: controlTools(),
  withdraw: withdrawTool(),
  cancelJob: cancelJobTool(),
};

/** What a source lists once a server's catalogue has looked at it. */
export interface ReviewedListing extends Awaited<ReturnType<ToolSource["list"]>> {
  review?: {
    isOffered(tool: AnyToolDefinition): boolean;
    /** As things stand now, however long ago the tool was listed. */
    whyWithheld(tool: AnyToolDefinition): Promise<string | undefined>;
  };
}

export type Pins = readonly { name: string; version: string }[];

/** The tools of one round. */
export interface Toolset {
  /** Every tool that a call may name. */
  all: ReadonlyMap<string, Tool>;
  /** Those that the model is told about, the lane's own aside. */
  offered: Tool[];
  controls: Tool[];
  /** What the tools' sources say about them, for the system prompt. */
  instructions: string[];
}

export interface Selection {
  /** The versions that the session has used. */
  pins?: Pins;
  /** Past this, definitions are deferred. */
  allowanceTokens?: number;
  hasPending?: boolean;
  /** Tools that only this run has. */
  own?: Tool[];
  reasonToLeaveOut?(tool: Tool): Tool["leftOut"];
}

/** The host's own tools, in every version given, and those of its sources as they last stood. */
export class Registry {
  private readonly own: Tool[];
  private readonly sources: ToolSource[];
  private sourced: Tool[] = [];
  private instructions: SourceInstructions[] = [];
  /** A source reports each problem once, so those that `prompts` hears of wait for the next `refresh`. */
  private readonly unreported: string[] = [];
  /** A definition is compiled, or found unusable, only once. */
  private readonly compiled = new WeakMap<AnyToolDefinition, Tool | undefined>();
  private readonly checker = new SchemaChecker();

  constructor(given: (AnyToolDefinition | ToolSource)[]) {
    if (!Array.isArray(given)) throw new LegatoError("usage", "tools must be a list of tool definitions.");
    this.sources = given.filter(isSource);
    this.own = given.flatMap((item) => (isSource(item) ? [] : (toTool(item, this.checker) as Tool)));
  }

  get hasSources(): boolean {
    return this.sources.length > 0;
  }

  /** Asks each source for its tools, and gives what went wrong. One unusable tool is left out, and the others stay. */
  async refresh(signal: AbortSignal): Promise<string[]> {
    if (this.sources.length === 0) return [];
    // Every server waits on it, and there may be more than the ten at which Node warns of a leak.
    setMaxListeners(0, signal);
    const lists: ReviewedListing[] = await Promise.all(this.sources.map((source) => source.list(signal)));
    const problems = [...this.unreported.splice(0), ...lists.flatMap((list) => list.problems)];
    this.instructions = lists.flatMap((list) => list.instructions ?? []);
    this.sourced = lists.flatMap(({ tools, review }) =>
      tools.flatMap((definition) => {
        try {
          if (!this.compiled.has(definition)) this.compiled.set(definition, toTool(definition, this.checker) as Tool);
        } catch (error) {
          this.compiled.set(definition, undefined);
          problems.push(`${messageOf(error)} It is left out.`);
        }
        const tool = this.compiled.get(definition);
        if (!tool || !review) return tool ?? [];
        const leftOut = review.isOffered(definition) ? undefined : "by-review";
        return { ...tool, leftOut, whyWithheld: () => review.whyWithheld(definition) } satisfies Tool;
      }),
    );
    return problems;
  }

  async prompts(signal: AbortSignal): Promise<SourcePrompt[]> {
    const ofEach = this.sources.map(async (source) => {
      const { prompts, problems } = await source.list(signal);
      this.unreported.push(...problems);
      return prompts?.(signal) ?? [];
    });
    return (await Promise.all(ofEach)).flat();
  }

  /** One version of each tool: the pinned one if it is there, else the highest. Past the allowance they are deferred. */
  select(ours: Tool[], selection: Selection = {}): Toolset & { clashes: string[] } {
    const { pins = [], allowanceTokens = Infinity, hasPending, own = [], reasonToLeaveOut } = selection;
    const { artifacts } = FIXED;
    const whyLeftOut = (tool: Tool) => reasonToLeaveOut?.(tool) ?? tool.leftOut;
    const theirs = [...this.own, ...own, ...this.sourced];
    const isTakenOver = (name: string) => theirs.some((tool) => tool.name === name);
    const builtIn = ours.filter(({ name }) => !(GIVE_WAY.includes(name) && isTakenOver(name)));
    // Once offered it stays, since each change of tools costs the cached prefix.
    const withdraws = hasPending || pins.some(({ name }) => name === WITHDRAW);
    // A host's own tool of that name takes its place.
    const cancels = theirs.some((tool) => jobControlOf(tool) && !whyLeftOut(tool)) && !isTakenOver(CANCEL_JOB);
    const controls = [...FIXED.controls, ...(withdraws ? [FIXED.withdraw] : []), ...(cancels ? [FIXED.cancelJob] : [])];
    const taken = new Set([...builtIn, artifacts, ...controls].map(({ name }) => name).concat(RESERVED));
    const pinned = new Map(pins.map(({ name, version }) => [name, version]));
    const [chosen, seen, clashes] = [new Map<string, Tool>(), new Set<string>(), [] as string[]];
    for (const tool of theirs) {
      const { name, version } = tool;
      if (taken.has(name) || seen.has(`${name}@${version}`)) {
        clashes.push(name);
        continue;
      }
      seen.add(`${name}@${version}`);
      const rival = chosen.get(name)?.version;
      const isHigher = rival === undefined || (rival !== pinned.get(name) && compareVersions(version, rival) > 0);
      if (isHigher || version === pinned.get(name)) chosen.set(name, tool);
    }

    // They stay known, so that a call to one is denied on the record, and an interrupted one can be reconciled.
    const leftOut = new Map<string, Tool>();
    for (const tool of [...builtIn, ...chosen.values()]) {
      const reason = whyLeftOut(tool);
      if (reason) leftOut.set(tool.name, { ...tool, leftOut: reason });
    }
    const isUsable = ({ name }: Tool) => !leftOut.has(name);
    const usable = [...chosen.values()].filter(isUsable);
    const { shown, deferred } = withinAllowance(usable, allowanceTokens);
    const tools = [...builtIn.filter(isUsable), ...shown, ...(deferred.length > 0 ? deferralTools(deferred) : [])];
    const all = new Map(
      [...tools, ...deferred, ...leftOut.values(), artifacts, ...controls].map((tool) => [tool.name, tool]),
    );
    const hasOutputs = tools.some((tool) => tool.feedback === "informative" || tool.predicts);
    const applies = ({ tools: pattern }: SourceInstructions) => {
      const matches = nameMatcher([pattern]);
      return usable.some(({ name }) => matches(name)) || ![...leftOut.keys()].some(matches);
    };
    const instructions = thoseWithin(this.instructions.filter(applies).map(mcpWords.instructions), allowanceTokens);
    return { all, offered: hasOutputs ? [...tools, artifacts] : tools, controls, instructions, clashes };
  }

  watch(listener: () => void): () => void {
    const stops = this.sources.map((source) => source.watch?.(listener));
    return () => {
      for (const stop of stops) stop?.();
    };
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.sources.map((source) => source.close()));
  }
}

/** A source that outlives the runtime that uses it. Its owner closes it, and says what its confined servers may see. */
export function borrowed(source: ToolSource): ToolSource {
  return { list: (signal) => source.list(signal), watch: source.watch?.bind(source), close: async () => {} };
}

export function isSource(item: AnyToolDefinition | ToolSource): item is ToolSource {
  return typeof (item as Partial<ToolSource> | undefined)?.list === "function";
}

function thoseWithin(passages: string[], allowanceTokens: number): string[] {
  let room = allowanceTokens;
  return passages.filter((passage) => {
    const fits = weighTokens(passage) <= room;
    if (fits) room -= weighTokens(passage);
    return fits;
  });
}

/** MCP and API tools are deferred first, since the host's own were chosen for the job. */
function withinAllowance(tools: Tool[], allowanceTokens: number): { shown: Tool[]; deferred: Tool[] } {
  const fits = (some: Tool[]) =>
    allowanceTokens === Infinity ||
    weighTokens(JSON.stringify(some.map(({ name, description, schema }) => [name, description, schema]))) <=
      allowanceTokens;
  const shown = [tools, tools.filter(({ source }) => source === "local")].find(fits) ?? [];
  return { shown, deferred: tools.filter((tool) => !shown.includes(tool)) };
}
