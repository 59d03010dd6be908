import { messageOf } from "../errors.ts";
import type { Hook, HookAnswer, HookEvent } from "../hook.ts";
import { type Call, changesMadeBy } from "../journal/call.ts";
import type { Facts } from "../journal/records.ts";
import { mapTexts } from "../redaction.ts";
import { denied } from "../refusals.ts";
import { head } from "../text.ts";
import { hookMessages, hookWords } from "../wording/hooks.ts";
import { timed } from "./attempts.ts";
import type { GateContext, SessionContext } from "./context.ts";
import { masked, maskText } from "./masking.ts";
import type { Prepared } from "./prepare.ts";
import type { CallResult } from "./result.ts";

const LONGEST_ANSWER_CHARS = 4000;
const LONGEST_OUTPUT_CHARS = 100_000;

export function hooksOn({ hooks = [] }: GateContext, { check }: Pick<Call, "check">, tool: string): Hook[] {
  return check ? [] : hooks.filter((hook) => hook.on !== "end" && hook.matches(tool));
}

/** Throws if a hook refuses the call, or fails. Each runs once for these arguments, however often the call is judged. */
export async function runBeforeHooks(context: GateContext, prepared: Prepared): Promise<void> {
  const { call, tool, request } = prepared;
  for (const hook of hooksOn(context, call, tool.name).filter(({ on }) => on === "before")) {
    const earlier = call.hooks?.find((ran) => ran.hook === hook.name && ran.request === request);
    const answer = earlier ?? (await askHook(context, hook, { on: "before", ...factsOf(context, prepared) }));
    if (!earlier) recordHook(context, hook, { call: call.id, request }, answer);
    if (answer.failure) throw denied(hookWords.couldNotCheck(hook.name, answer.failure));
    if (answer.refuse) throw denied(hookWords.refused(answer.refuse));
  }
}

/** For a call that has run. Its intent must be durable, so that a crash in a hook repeats nothing. */
export async function runAfterHooks(context: GateContext, prepared: Prepared, result: CallResult): Promise<void> {
  const { call, tool } = prepared;
  const { outcome, exitCode } = result;
  const hooks = hooksOn(context, call, tool.name).filter(({ on }) => on === "after");
  if (hooks.length === 0 || outcome === "pending" || outcome === "skipped" || !call.intent) return;
  const settlement = { call: call.id, tool: tool.name, outcome, changes: result.changes };
  const changed = changesMadeBy({ intent: call.intent, settlement }).map(({ path }) => path);
  const output = head(masked(context, result).output, LONGEST_OUTPUT_CHARS);
  for (const hook of hooks) {
    const event = { on: "after", ...factsOf(context, prepared), outcome, output, exitCode, changed } as const;
    const { refuse, note = refuse, ...rest } = await askHook(context, hook, event);
    recordHook(context, hook, { call: call.id }, { note, ...rest });
  }
}

type Reply = HookAnswer & { failure?: string };

/** Never throws. */
export async function askHook(session: SessionContext, hook: Hook, event: HookEvent): Promise<Reply> {
  const shown = (text: string) => head(maskText(session, text).trim(), LONGEST_ANSWER_CHARS);
  try {
    const answer = await timed(session, "call" in event ? event.call : "", hook, (context) => hook.run(event, context));
    return Object.fromEntries(Object.entries(answer).map(([name, text]) => [name, shown(text)]));
  } catch (error) {
    return { failure: shown(messageOf(error)) || "it gave no cause." };
  }
}

export function recordHook(
  { journal }: SessionContext,
  { name: hook, on }: Hook,
  about: Omit<Facts<"hook.ran">, "on">,
  reply: Reply,
): void {
  const { note, notify, refuse = "", failure } = reply;
  const joined = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join("\n") || undefined;
  const text = joined(note && hookWords.note(note, about.call), about.effect && hookWords.notDone(refuse));
  // Before a call, a refusal or a failure is the call's own outcome.
  const failed = failure && on !== "before" && hookMessages.failed(hook, failure);
  const message = joined(notify, about.effect === "reopens" && hookMessages.reopened(refuse), failed);
  // A name may be a whole command, which belongs with the content that can be erased.
  journal.record({ type: "hook.ran", facts: { on, ...about }, content: { hook, ...reply, text, message } });
}

function factsOf({ lease, secrets }: SessionContext, { call, tool, args }: Prepared) {
  return { session: lease.session, call: call.id, tool: tool.name, args: mapTexts(args, (text) => secrets.mask(text)) };
}
