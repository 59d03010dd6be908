import { sleep } from "../clock.ts";
import type { Elicit } from "../elicitation.ts";
import { messageOf, ToolError } from "../errors.ts";
import type { Call } from "../journal/call.ts";
import { isObject } from "../json.ts";
import type { ExecutingTool, Execution, Tool, ToolContext } from "../tool.ts";
import { callWords } from "../wording/calls.ts";
import type { SessionContext } from "./context.ts";
import { Elicitations } from "./elicit.ts";
import { Timeout } from "./timeout.ts";
import { sessionView, type ToolSession, toolContext } from "./tool-context.ts";

const RETRY_WAITS_MS = [250, 1000, 4000];
/** How long a tool has, once told to stop, to finish or to say what became of it. */
const CANCEL_GRACE_MS = 5000;

const NEVER_SENT = new Set<unknown>(["ECONNREFUSED", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT", 429, 503]);
const PERHAPS_SENT = new Set<unknown>([
  ...["ECONNRESET", "EPIPE", "ETIMEDOUT", "ECONNABORTED", "TimeoutError", "AbortError", 502, 504],
  ...["UND_ERR_SOCKET", "UND_ERR_HEADERS_TIMEOUT", "UND_ERR_BODY_TIMEOUT"],
]);

/** The tool was given up on, and may be running still. */
class Abandoned extends ToolError {
  constructor(
    message: string,
    readonly work: Promise<unknown> = Promise.resolve(),
  ) {
    super(message, { outcome: "unknown", transient: true });
  }
}

/** Runs a tool, and runs it again only where its `recovery` makes that safe. Throws nothing but ToolErrors. */
export async function runWithRetries(
  session: SessionContext,
  call: Call,
  tool: ExecutingTool,
  input: unknown,
  isRead: boolean,
): Promise<Execution> {
  // Once any attempt may have landed, a later plain failure does not show that nothing happened.
  let doubt: ToolError | undefined;
  for (let attempt = 0; ; attempt++) {
    let error: ToolError;
    try {
      // It may have been withdrawn since stage 1, while the call waited for a lock, a hook or another attempt.
      const withheld = tool.whyWithheld && (await tool.whyWithheld().catch(messageOf));
      if (withheld) throw new ToolError(callWords.denied(withheld), { outcome: "denied" });
      return await runOnce(session, call, tool, input);
    } catch (thrown) {
      error = toolErrorOf(thrown);
    }
    const abandoned = error instanceof Abandoned ? error : undefined;
    if (error.outcome === "unknown" && tool.recovery === "reconcile") {
      const found = await reconcile(session, call.id, tool, input);
      if (typeof found === "object") return found;
      // "Not yet" proves nothing about an attempt that is still under way.
      if (found === "not-applied" && !abandoned) error = new ToolError(error.message, { transient: error.transient });
    }
    if (error.outcome === "unknown") doubt = error;

    const waitMs = RETRY_WAITS_MS[attempt];
    let isSafe = tool.recovery === "repeat" ? !(abandoned && isRead) : tool.recovery === "reconcile" && !doubt;
    if (isSafe && abandoned && !session.signal.aborted) {
      // A tool that is safe to run again is not thereby safe to run twice at once.
      const end = await endOf(session, abandoned);
      if (typeof end === "object") return end;
      isSafe = end === "stopped";
    }
    if (waitMs !== undefined && error.transient && isSafe && !session.signal.aborted) {
      session.emit({
        type: "notice",
        kind: "retry",
        message: `${call.id} ${tool.name}: ${error.message} Trying again.`,
      });
      await sleep(session.clock, waitMs, session.signal);
      if (!session.signal.aborted) continue;
    }
    throw isRead && doubt ? new ToolError(error.message) : (doubt ?? error);
  }
}

async function runOnce(session: SessionContext, call: Call, tool: ExecutingTool, input: unknown): Promise<Execution> {
  const view = sessionView(session, call);
  if (tool.source !== "mcp") return timed(session, call.id, tool, (context) => tool.execute(input, context, view));
  const elicitations = new Elicitations(session, call, tool.name);
  return timed(session, call.id, tool, (context, timeout) => {
    const elicit: Elicit = (...asked) => timeout.pausedFor(elicitations.ask(...asked));
    return tool.execute(input, { ...context, elicit }, view);
  }).finally(() => elicitations.end());
}

/** Gives an attempt that has timed out a short grace. Its result counts if it comes after all. */
async function endOf({ clock, signal }: SessionContext, { work }: Abandoned) {
  const waited = new AbortController();
  const ended = (work as Promise<Execution>).catch(() => "stopped" as const);
  const graceOver = sleep(clock, CANCEL_GRACE_MS, AbortSignal.any([signal, waited.signal]));
  return Promise.race([ended, graceOver.then(() => "running" as const)]).finally(() => waited.abort());
}

/** A tool that is stopped or withheld is not trusted to run at all, not even to answer. */
export async function isHalted({ oversight }: Pick<SessionContext, "oversight">, tool: Tool): Promise<boolean> {
  return ((await oversight?.stopOn?.(tool.name)) ?? (await tool.whyWithheld?.())) !== undefined;
}

/** Asks the tool whether a call took effect. */
export async function reconcile(
  session: SessionContext,
  call: string,
  tool: ExecutingTool,
  input: unknown,
  guarded = (context: ToolContext) => context,
): Promise<Execution | "not-applied" | "unknown"> {
  const ask = tool.reconcile?.bind(tool);
  if (!ask || (await isHalted(session, tool))) return "unknown";
  try {
    return (await timed(session, call, tool, (context) => ask(input, guarded(context)))) ?? "not-applied";
  } catch {
    return "unknown";
  }
}

/** Bounds one piece of a tool's work by its timeout, and by a short grace after a cancel. */
export async function timed<Result>(
  session: ToolSession,
  call: string,
  tool: { timeoutMs: number },
  work: (context: ToolContext, timeout: Timeout) => Result | Promise<Result>,
): Promise<Result> {
  const { clock, signal } = session;
  const stop = new AbortController();
  const cleanUps: (() => void)[] = [];
  try {
    return await new Promise<Result>((resolve, reject) => {
      const giveUp = (message: string) => {
        reject(new Abandoned(message, working));
        stop.abort(new DOMException(message, "TimeoutError"));
      };
      const cancel = () => {
        stop.abort(new DOMException(callWords.cancelled, "AbortError"));
        cleanUps.push(clock.after(CANCEL_GRACE_MS, () => giveUp(callWords.cancelled)));
      };
      const timeout = new Timeout(clock, tool.timeoutMs, () => giveUp(callWords.timedOut(tool.timeoutMs)));
      cleanUps.push(() => timeout.end());
      cleanUps.push(() => signal.removeEventListener("abort", cancel));
      if (signal.aborted) cancel();
      else signal.addEventListener("abort", cancel);
      const working = Promise.resolve(work(toolContext(session, call, stop.signal), timeout));
      working.then(resolve, (error: unknown) =>
        // A tool that merely breaks off when told to has not said how far it got.
        reject(stop.signal.aborted && !(error instanceof ToolError) ? new Abandoned(callWords.cancelled) : error),
      );
    });
  } catch (error) {
    session.secrets.searchContext();
    throw withoutSecrets(session, error);
  } finally {
    session.secrets.searchContext();
    for (const cleanUp of cleanUps) cleanUp();
  }
}

/** Whatever a tool throws leaves it through here. Its cause is dropped with the secret, since it may hold that too. */
function withoutSecrets({ secrets }: ToolSession, thrown: unknown): unknown {
  const masked = secrets.maskError(messageOf(thrown));
  if (masked === messageOf(thrown)) return thrown;
  const { outcome, transient } = toolErrorOf(thrown);
  return new ToolError(masked, { outcome, transient });
}

/** Reads the usual network failures for what they say about whether the request got through. */
export function toolErrorOf(thrown: unknown): ToolError {
  if (thrown instanceof ToolError) return thrown;
  const message = messageOf(thrown);
  let cause = thrown;
  for (let depth = 0; depth < 5 && isObject(cause); depth++, cause = cause.cause) {
    const marks = [cause.code, cause.name, cause.status, cause.statusCode];
    if (marks.some((mark) => PERHAPS_SENT.has(mark)))
      return new ToolError(message, { outcome: "unknown", transient: true });
    if (marks.some((mark) => NEVER_SENT.has(mark))) return new ToolError(message, { transient: true });
  }
  return new ToolError(message, { cause: thrown });
}
