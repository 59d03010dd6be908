import { WITHDRAW } from "../../../core/control-tools.ts";
import type { Message, ModelRequest } from "../../../core/model.ts";
import { type History, recordOf } from "../history.ts";

/** Every request is a history that a strict provider accepts, and within an epoch it extends the one before. */
export function* validRequests({ events }: History): Generator<string> {
  let previous: ModelRequest | undefined;
  let flow: string | undefined;
  let epochFlow: string | undefined;
  let count = 0;
  /** The first pending call brings the tool that withdraws one. */
  let withdrawTool: "due" | "offered" | undefined;
  /** Content that the provider refused may have to be left out of the history. */
  let wasRefused = false;
  for (const event of events) {
    wasRefused ||= recordOf(event, "round.ended")?.facts.stop === "refusal";
    if (event.type === "began") flow = event.flow;
    if (recordOf(event, "round.cut")?.facts.pending) withdrawTool ??= "due";
    const epoch = recordOf(event, "epoch.started")?.facts;
    if (epoch) {
      const gainsTool = withdrawTool === "due" && epoch.versions.some(({ name }) => name === WITHDRAW);
      if (gainsTool) withdrawTool = "offered";
      if (epochFlow === flow && !gainsTool && !wasRefused) yield "an epoch started although nothing had changed";
      [previous, epochFlow, wasRefused] = [undefined, flow, false];
    }
    if (event.type !== "request") continue;
    const { request } = event;
    count++;
    for (const flaw of flawsOf(request)) yield `in request ${count}, ${flaw}`;
    // A deposed writer's last request arrives out of turn, and its answer goes nowhere.
    if (event.deposed) continue;
    if (previous && !isExtension(previous, request)) yield `request ${count} does not extend the one before it`;
    previous = request;
  }
}

function isExtension(earlier: ModelRequest, later: ModelRequest): boolean {
  const same = (a: unknown, b: unknown) => a === b || JSON.stringify(a) === JSON.stringify(b);
  const start = later.messages.slice(0, earlier.messages.length);
  return earlier.system === later.system && same(earlier.tools, later.tools) && same(earlier.messages, start);
}

function* flawsOf({ messages }: ModelRequest): Generator<string> {
  if (messages.at(-1)?.role !== "user") yield "the last message is not the user's";
  const ids = new Set<string>();
  for (const [index, message] of messages.entries()) {
    const where = `message ${index + 1}`;
    if (message.role !== (index % 2 === 0 ? "user" : "assistant")) yield `${where} is out of turn`;
    if (message.parts.length === 0) yield `${where} is empty`;
    if (message.parts.at(-1)?.type === "reasoning") yield `${where} ends in reasoning`;
    for (const part of message.parts) {
      if (part.type === "text" || part.type === "result") {
        if (part.text.trim() === "") yield `${where} has a blank part`;
        if (!part.text.isWellFormed()) yield `${where} holds half a character`;
      }
      if (part.type !== "call") continue;
      if (part.id === "" || ids.has(part.id)) yield `${where} has a call without an id of its own`;
      ids.add(part.id);
    }
    if (!answers(message, messages[index - 1])) yield `${where} does not lead with one result for each call before it`;
  }
}

function answers({ parts }: Message, before: Message | undefined): boolean {
  const calls = before?.parts.flatMap((part) => (part.type === "call" ? part.id : [])) ?? [];
  const given = parts.map((part) => (part.type === "result" ? part.id : undefined));
  return given.length >= calls.length && given.every((id, index) => id === calls[index]);
}
