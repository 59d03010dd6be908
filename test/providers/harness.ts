import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import type { Clock } from "../../src/core/clock.ts";
import type {
  AssistantPart,
  CallPart,
  Message,
  Model,
  ModelEvent,
  ModelRequest,
  TokenUsage,
  ToolSpec,
} from "../../src/core/model.ts";
import {
  type Reply,
  type ScriptedFormat,
  type ScriptedProviderOptions,
  startScriptedProvider,
} from "../../src/testing/index.ts";

export const FORMATS: ScriptedFormat[] = ["chat", "anthropic", "responses", "gemini"];

export const WRITE: ToolSpec = {
  name: "write",
  description: "Writes a file.",
  inputSchema: { type: "object", properties: { path: { type: "string" } } },
};

export const IMAGE = { type: "image", mediaType: "image/png", data: "iVBORw0KGgo=" } as const;

export const user = (text: string): Message => ({ role: "user", parts: [{ type: "text", text }] });

export function ask(messages: Message[] = [user("Hello")], rest: Partial<ModelRequest> = {}): ModelRequest {
  return { system: "Be brief.", tools: [WRITE], messages, ...rest };
}

/** An assistant message, and the user message that answers its calls. */
export function round(parts: AssistantPart[], then?: string): Message[] {
  const results = parts
    .filter((part) => part.type === "call")
    .map(({ id, name }, at) => ({ type: "result" as const, id, name, text: `result ${at}`, isError: false }));
  return [
    { role: "assistant", parts },
    { role: "user", parts: then ? [...results, { type: "text", text: then }] : results },
  ];
}

export const call = (id: string, name: string, text: string): CallPart => ({ type: "call", id, name, arguments: text });

export async function scripted(
  replies: ScriptedProviderOptions["replies"],
  options: Partial<ScriptedProviderOptions> = {},
) {
  const provider = await startScriptedProvider({ replies, ...options });
  onTestFinished(() => provider.close());
  return provider;
}

export async function serve(listener: RequestListener): Promise<{ url: string; server: Server }> {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, server };
}

/** A reply with these exact events, for what the script's pieces cannot say. */
export function sse(...events: (object | string)[]): Reply {
  const body = events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");
  return { status: 200, headers: { "content-type": "text/event-stream" }, body };
}

/** A clock whose waits are recorded and take no time. */
export function instantClock(nowMs = 0): Clock & { waits: number[] } {
  const waits: number[] = [];
  return {
    waits,
    now: () => nowMs,
    after(delayMs, action) {
      waits.push(delayMs);
      const pending = setImmediate(action);
      return () => clearImmediate(pending);
    },
  };
}

export function seeded(seed: number): (below: number) => number {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

export interface Heard {
  events: ModelEvent[];
  /** What is fit to be sent back. */
  parts: AssistantPart[];
  unfinished: CallPart[];
  usage: Partial<TokenUsage>;
  last: ModelEvent | undefined;
  /** The message, if the response failed. */
  failure: string | undefined;
}

/** Reads a response to its end, and throws if its events break the contract of `Model`. */
export async function hear(model: Model, request = ask(), signal = new AbortController().signal): Promise<Heard> {
  const heard: Heard = { events: [], parts: [], unfinished: [], usage: {}, last: undefined, failure: undefined };
  let open: CallPart | undefined;
  let reasoning = "";
  for await (const event of model.stream(request, signal)) {
    if (heard.last?.type === "stop" || heard.last?.type === "failure") throw new Error(`${event.type} after the end`);
    heard.events.push(event);
    heard.last = event;
    if (event.type === "usage") Object.assign(heard.usage, event.usage);
    if (event.type === "usage" || event.type === "alive") continue;
    if (event.type === "call.delta" || event.type === "call.end") {
      if (!open) throw new Error(`${event.type} outside a call`);
      if (event.type === "call.delta") open.arguments += event.text;
      else {
        heard.parts.push(event.data === undefined ? open : { ...open, data: event.data });
        open = undefined;
      }
      continue;
    }
    if (open) heard.unfinished.push(open);
    open = event.type === "call.start" ? call(event.id, event.name, "") : undefined;
    const previous = heard.parts.at(-1);
    if (event.type === "text" && previous?.type === "text") previous.text += event.text;
    else if (event.type === "text" || event.type === "opaque") heard.parts.push({ ...event });
    else if (event.type === "reasoning") reasoning += event.text;
    else if (event.type === "failure") heard.failure = event.failure.message;
    else if (event.type === "reasoning.end") {
      heard.parts.push({ type: "reasoning", text: reasoning, data: event.data });
      reasoning = "";
    }
  }
  return heard;
}

export const providerCallsIn = ({ events }: Heard) => events.filter(({ type }) => type === "provider.call");
