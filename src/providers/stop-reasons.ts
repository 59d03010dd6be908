import type { ModelEvent, StopReason } from "../core/model.ts";

/** `broken`: the response went wrong, and another may not. `failed`: asking again is futile, as far as is known. */
export type Finish = StopReason | "broken" | "failed";

/** Every vendor's words, in one table, since gateways and the AI SDK pass them on in any format. */
const KNOWN: readonly (readonly [Finish, RegExp])[] = [
  ["end", /^(stop|stop_sequence|end|end_turn|eos|eos_token|completed?|tool_use|tool_calls?|function_call)$/i],
  ["length", /^(length|model_length|max_(output_)?tokens|model_context_window_exceeded|reasoning_deadline_exceeded)$/i],
  ["paused", /^(pause_turn|server_timeout|compaction|continuation|steered|max_messages)$/i],
  ["refusal", /^(refusal|sensitive|content_filter(ed)?|guardrail_intervened|blocklist|spii|language|escalation)$/i],
  ["refusal", /^((image_)?(safety|recitation|prohibited_content)|model_armor|pup_limited_disabled)$/i],
  ["broken", /^(error|network_error|insufficient_system_resource|abort(ed)?|(image_)?other|malformed_\w+)$/i],
  ["broken", /^(unexpected_tool_call|too_many_tool_calls|missing_thought_signature)$/i],
  ["failed", /^(schema_enforcement_failed|no_image|finish_reason_unspecified)$/i],
];

export function knownFinish(raw: string): Finish | undefined {
  return KNOWN.find(([, pattern]) => pattern.test(raw))?.[0];
}

/** Only a known normal end is success. */
export function finishOf(raw: string): Finish {
  return knownFinish(raw) ?? "failed";
}

/** The provider ended its response for a reason that is neither success nor one that the loop can act on. */
export class AbnormalStop extends Error {
  override readonly name = "AbnormalStop";

  constructor(
    readonly raw: string,
    readonly mayPass: boolean,
    message = `it stopped with the reason "${raw}"`,
  ) {
    super(message);
  }
}

/** The last event of a response. Throws an `AbnormalStop` if there is none for this finish. */
export function stopEvent(reason: Finish, raw: string, detail?: string): ModelEvent {
  if (reason === "broken" || reason === "failed") throw new AbnormalStop(raw, reason === "broken");
  return { type: "stop", reason, raw, ...(detail && { detail }) };
}
