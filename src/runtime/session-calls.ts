import { AsyncLocalStorage } from "node:async_hooks";
import { LegatoError } from "../core/errors.ts";
import { isWaiting } from "../core/executor/approval.ts";
import type { Call } from "../core/journal/call.ts";
import type { CallLog } from "../core/journal/call-log.ts";
import type { RunEvent } from "../core/journal/events.ts";
import { resolveLimits } from "../core/limits.ts";
import { sessionCallResult } from "../core/session/call-result.ts";
import { checkSessionId } from "../core/session/hold.ts";
import type { OutsideCall, OutsideContext } from "../core/session/outside-calls.ts";
import type { Principal, Tool } from "../core/tool.ts";
import type { Toolset } from "../tools/registry.ts";
import { agentName, checkName, storable } from "./call-input.ts";
import { nameOf } from "./holder.ts";
import { OpenSessions } from "./open-sessions.ts";
import type { Approvals, CallerOptions, CallOptions, Session, SessionOptions } from "./options.ts";
import type { Wiring } from "./wiring.ts";
import { gateSettingsOf } from "./wiring.ts";

/** A call as Legato's own front ends make it. */
export interface Submission extends Omit<OutsideCall, "args">, Pick<CallOptions, "abortSignal" | "onProgress"> {
  args: unknown;
  /** The tool for this one call, in place of any that the runtime has by that name. */
  using?: Tool;
  /** Gets the last lines that a running command has printed. */
  onTail?(tail: string): void;
  /** Chooses the key, once it is this call's turn. */
  keyIn?(calls: CallLog): string;
  /** Takes the sources' tools as they were last listed, so that a slow source delays no other's calls. */
  asListed?: boolean;
  /** What the user and the application have said, as far as a framework shows that. */
  heard?: OutsideContext["given"];
}

/** Looks at a call while its session is still held. */
type Reader<Result> = (context: OutsideContext, call: Call) => Promise<Result>;

/** What a framework's adapter needs of a session besides `call`. */
export interface SessionInternals {
  principal?: Principal;
  approvals: Approvals;
  submit<Result>(request: Submission, read: Reader<Result>): Promise<Result>;
  /** The calls whose questions need an answer. */
  waiting(): Promise<Pick<Call, "id" | "tool" | "args" | "key">[]>;
  /** Lets a rollback use the `undo` of tools that the runtime was not made with. */
  lend(tools: Tool[]): void;
  /** Runs a tool's own code, in which a call in the same session is refused, since it would wait for ever. */
  within<Result>(work: () => Result): Result;
}

export const INTERNALS = Symbol("session internals");
export type WiredSession = Session & { [INTERNALS]: SessionInternals };

/** The way in for calls that come from outside the model loop. */
export class SessionCalls {
  private readonly open: OpenSessions;
  private readonly maxBodyBytes: number;
  /** The sessions whose tools the current code runs in. */
  private readonly enclosing = new AsyncLocalStorage<string[]>();

  constructor(
    private readonly wiring: Wiring,
    private readonly approvals: Approvals,
  ) {
    const { options, internals, resources, holder } = wiring;
    this.open = new OpenSessions(holder, { ...internals, onHold: () => resources.learned?.reload() });
    this.maxBodyBytes = resolveLimits(options.limits).maxBodyBytes;
  }

  /** `runtime.session`. */
  session(id: string, given: CallerOptions = {}): WiredSession {
    const { holder, tools } = this.wiring;
    const name = nameOf(checkSessionId(id), given);
    const submit: SessionInternals["submit"] = (request, read) => this.submit(id, given, request, read);
    return {
      id,
      async call(tool, args = {}, { origin = "agent", ...options } = {}) {
        if (origin !== "agent" && origin !== "hook")
          throw new LegatoError("usage", `origin must be agent or hook, not ${JSON.stringify(origin)}.`);
        const { key, parent, agent, abortSignal, onProgress } = options;
        return submit({ tool, args, origin, key, parent, agent, abortSignal, onProgress }, sessionCallResult);
      },
      [INTERNALS]: {
        submit,
        waiting: async () =>
          (await holder.read(id, given, ({ open }) =>
            [...open].filter((call) => isWaiting(call, holder.clock.now())),
          )) ?? [],
        principal: given.principal,
        approvals: this.approvals,
        lend: (lent) => tools.lend(name, lent),
        within: (work) => this.enclosing.run([...(this.enclosing.getStore() ?? []), name], work),
      },
    };
  }

  /** Gives what `read` makes of the call, once that has an outcome or must wait. */
  async submit<Result>(
    id: string,
    given: CallerOptions,
    { using, keyIn, asListed, heard, abortSignal, onProgress, onTail, ...submitted }: Submission,
    read: Reader<Result>,
  ): Promise<Result> {
    const { options, internals, resources, tools, holder } = this.wiring;
    checkName("A tool's name", submitted.tool);
    if (submitted.key !== undefined) checkName("A key", submitted.key);
    if (this.enclosing.getStore()?.includes(nameOf(id, given)))
      throw new LegatoError(
        "usage",
        `A tool of session ${id} called ${submitted.tool} there, which would wait behind it. Use another session.`,
      );
    const userText = [given.userText ?? [], heard?.userText ?? []].flat();
    if (userText.some((text) => typeof text !== "string"))
      throw new LegatoError("usage", "userText must be text, or a list of texts.");
    const instructions = [options.instructions ?? [], heard?.instructions ?? []].flat();
    const args = storable(submitted.args, this.maxBodyBytes);
    const request = { ...submitted, args, agent: agentName(submitted.agent) };
    const signals = [given.abortSignal, abortSignal].filter((signal) => signal !== undefined);
    const caller = holder.callerOf({
      ...given,
      abortSignal: signals.length > 1 ? AbortSignal.any(signals) : signals[0],
    });

    return this.open.use(id, given, async ({ session, calls }) => {
      if (!asListed) await tools.refresh(caller.signal);
      const toolset = tools.select(resources, { pins: [...session.calls.tools.values()] });
      if (!asListed) tools.check(toolset);
      const context: OutsideContext = {
        ...session,
        ...caller,
        ...gateSettingsOf(options, resources, true),
        tools: new Map([...callable(toolset), ...(using ? [using] : [])].map((tool) => [tool.name, tool])),
        given: { instructions, userText },
        observes: internals.observes,
        emit: (event) => (event.type === "call.output" ? onTail?.(event.tail) : report(event, onProgress)),
        dryRun: false,
      };
      const { call, done } = await calls.submit(context, { ...request, key: keyIn?.(session.calls) ?? request.key });
      return () => done.then(() => read(context, call));
    });
  }

  /** Records that an MCP client has been sent this call's result. */
  markDelivered(id: string, given: SessionOptions, call: string): Promise<void> {
    return this.open.use(id, given, async ({ session: { calls, journal } }) => {
      if (calls.undelivered.has(calls.get(call))) journal.record({ type: "call.delivered", facts: { call } });
      // It goes out with the next call's first commit, or else when the session is let go.
      return async () => {};
    });
  }

  /** Asks the sources for their tools. `usable` are those that policy could let this principal use. */
  async listTools(principal: Principal, signal: AbortSignal) {
    const { internals, resources, tools } = this.wiring;
    const problems = await tools.refresh(signal);
    const toolset = tools.select(resources);
    problems.push(...tools.check(toolset));
    const all = callable(toolset);
    const isAllowed = (tool: Tool) => internals.observes || !resources.policy.alwaysDenies(tool, principal);
    const usable = all.filter((tool) => !tool.leftOut && isAllowed(tool));
    return { all, usable, problems: problems.map((problem) => resources.secrets.mask(problem)) };
  }

  get holdsAny(): boolean {
    return this.wiring.holder.heldForCalls.size > 0;
  }

  holds(id: string, given: SessionOptions): boolean {
    return this.wiring.holder.heldForCalls.has(nameOf(id, given));
  }

  watchTools(listener: () => void): () => void {
    return this.wiring.tools.watch(listener);
  }
}

/** The loop's own tools mean nothing outside it. */
function callable({ all, controls }: Toolset): Tool[] {
  return [...all.values()].filter((tool) => !controls.includes(tool) && !("delegates" in tool));
}

function report(event: RunEvent, onProgress: CallOptions["onProgress"]): void {
  if (event.type !== "call.running") return;
  const { type: _type, ...progress } = event;
  try {
    onProgress?.(progress);
  } catch {
    // A listener's fault must not fail a tool that is half way through its effect.
  }
}
