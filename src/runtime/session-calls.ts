import { nestsTooDeep } from "../core/arguments.ts";
import type { HeldSession } from "../core/conversation/context.ts";
import { LegatoError, messageOf } from "../core/errors.ts";
import type { JsonObject } from "../core/json.ts";
import { resolveLimits } from "../core/limits.ts";
import { repairFiles } from "../core/recovery/power-cut.ts";
import type { SessionCallResult } from "../core/session/call-result.ts";
import { sessionCallResult } from "../core/session/call-result.ts";
import { checkSessionId } from "../core/session/hold.ts";
import type { OutsideCall } from "../core/session/outside-calls.ts";
import { OutsideCalls } from "../core/session/outside-calls.ts";
import type { SessionInfo } from "../core/store.ts";
import { grouped } from "../core/text.ts";
import { finishInterruptedUndo } from "../core/undo/undo.ts";
import { syntaxProblems } from "../core/wording/syntax.ts";
import { nameOf } from "./holder.ts";
import type { Runtime, SessionOptions } from "./options.ts";
import { withNothingStaged } from "./sessions.ts";
import type { Wiring } from "./wiring.ts";
import { gateSettingsOf } from "./wiring.ts";

const LONGEST_NAME = 256;

/** A session that this runtime holds for as long as any outside call is under way in it. */
interface OpenSession {
  users: number;
  /** Calls are admitted one at a time, which is what gives them their order. */
  admitted: Promise<unknown>;
  held?: HeldForCalls;
}

interface HeldForCalls {
  session: HeldSession;
  calls: OutsideCalls;
  letGo(): void;
  released: Promise<void>;
}

/** `runtime.session`: the way in for calls that come from outside the model loop. */
export function wireSessionCalls({ options, resources, tools, holder }: Wiring): Runtime["session"] {
  const open = new Map<string, OpenSession>();
  const { maxBodyBytes } = resolveLimits(options.limits);

  async function call(id: string, given: SessionOptions, request: OutsideCall): Promise<SessionCallResult> {
    const name = nameOf(id, given);
    const entry = open.get(name) ?? { users: 0, admitted: Promise.resolve() };
    open.set(name, entry);
    entry.users++;
    try {
      const { context, call, done } = await inTurn(entry, () => admit(entry, id, given, request));
      await done;
      return await sessionCallResult(context, call);
    } finally {
      if (--entry.users === 0) await inTurn(entry, () => release(entry));
      if (entry.users === 0 && !entry.held && open.get(name) === entry) open.delete(name);
    }
  }

  async function admit(entry: OpenSession, id: string, given: SessionOptions, request: OutsideCall) {
    const caller = holder.callerOf(given);
    const info = await holder.admit(id, { ...given, create: true });
    await tools.refresh(caller.signal);
    entry.held ??= await hold(info, given);
    const { session, calls } = entry.held;
    const toolset = tools.select(resources, [...session.calls.tools.values()]);
    tools.check(toolset);
    const context = {
      ...session,
      ...caller,
      ...gateSettingsOf(options, resources, true),
      // The loop's own tools mean nothing outside it.
      tools: new Map([...toolset.all].filter(([, tool]) => !toolset.controls.includes(tool))),
      dryRun: false,
    };
    return { context, ...(await calls.submit(context, request)) };
  }

  /** Holds the session until `letGo` is called. */
  function hold(info: SessionInfo, given: SessionOptions): Promise<HeldForCalls> {
    return new Promise((resolve, reject) => {
      const work = async (session: HeldSession) => {
        resources.learned?.reload();
        await repairFiles(withNothingStaged(session), false);
        await finishInterruptedUndo(session);
        const [name, held] = [nameOf(info.session, given), { session, calls: new OutsideCalls(session) }];
        holder.heldForCalls.set(name, held);
        await new Promise<void>((letGo) => resolve({ ...held, letGo, released }));
        holder.heldForCalls.delete(name);
        // An answer to an approval may still be on its way to the store. If that fails, whoever gave it is told.
        await session.journal.commit().catch(() => {});
      };
      const released: Promise<void> = holder.whenFree(() => holder.holdAdmitted(info, given, work));
      released.catch(reject);
    });
  }

  async function release(entry: OpenSession): Promise<void> {
    const { held } = entry;
    if (entry.users > 0) return;
    entry.held = undefined;
    held?.letGo();
    await held?.released;
  }

  return (id, given = {}) => ({
    id: checkSessionId(id),
    async call(tool, args = {}, { key, parent, origin = "agent", abortSignal } = {}) {
      for (const [what, value] of Object.entries({ "A tool's name": tool, "A key": key === undefined ? tool : key }))
        if (typeof value !== "string" || value === "" || value.length > LONGEST_NAME)
          throw new LegatoError("usage", `${what} must be text of 1 to ${LONGEST_NAME} characters.`);
      if (origin !== "agent" && origin !== "hook")
        throw new LegatoError("usage", `origin must be agent or hook, not ${JSON.stringify(origin)}.`);
      const signals = [given.abortSignal, abortSignal].filter((signal) => signal !== undefined);
      const request = { tool, args: storable(args, maxBodyBytes), key, parent, origin };
      return holder.track(() => call(id, { ...given, abortSignal: AbortSignal.any(signals) }, request));
    },
  });
}

function inTurn<Result>(entry: OpenSession, work: () => Promise<Result>): Promise<Result> {
  const result = entry.admitted.then(work);
  entry.admitted = result.catch(() => {});
  return result;
}

/** A copy as JSON, taken at once, so that what is stored is what runs whatever the caller does with its object. */
function storable(args: unknown, mostBytes: number): JsonObject {
  // A Map or a Date is an object too, but JSON would drop what it holds.
  if (Object.prototype.toString.call(args) !== "[object Object]")
    throw new LegatoError("usage", "A call's arguments must be an object of plain values. Parse JSON text first.");
  if (nestsTooDeep(args as JsonObject)) throw new LegatoError("usage", syntaxProblems.tooDeep);
  let text: string;
  try {
    text = JSON.stringify(args);
  } catch (error) {
    throw new LegatoError("usage", `A call's arguments must be JSON: ${messageOf(error)}`);
  }
  if (Buffer.byteLength(text) > mostBytes)
    throw new LegatoError(
      "usage",
      `A call's arguments may take ${grouped(mostBytes)} bytes (maxBodyBytes). Send less.`,
    );
  return JSON.parse(text);
}
