import { sleep } from "../../core/clock.ts";
import type { Flow } from "../../core/journal/conversation-records.ts";
import type { Model, ModelEvent, ModelRequest } from "../../core/model.ts";
import type { WrittenCall } from "./history.ts";
import type { SimulatedProcess } from "./process.ts";
import type { Random } from "./random.ts";
import { composeReply, type Piece } from "./script.ts";
import type { World } from "./world.ts";

const BODIES = ["content", "message"];
const CHILDREN = ["old_text", "new_text"];
const LONGER_THAN_ANY_LIMIT_MS = 3_600_000;

/** A provider in the same process, which streams a made-up reply in random chunks, and sometimes fails to finish. */
export function scriptedModel(process: SimulatedProcess, flow: Flow): Model {
  const { world } = process;
  return {
    id: "simulated/scripted",
    async *stream(request, signal) {
      await process.wait(0);
      const pieces = composeReply(world, flow);
      const events = withEnding(world, chunked(world, joined(pieces.flatMap((piece) => eventsOf(world, piece)))));
      const calls = pieces.flatMap((piece) => (piece.kind === "call" ? piece.call : []));
      process.log({ type: "request", request, calls, reply: events.map(transcribe).join("") });

      for (const event of events) {
        const pauses = world.random.chance(Math.min(0.6, world.scenario.longestChunk / 40));
        if (pauses) await process.wait(world.latency("streamMs"));
        // A lull, in which the lane may catch up with what has been written.
        if (event.type === "alive") await process.wait(world.random.pick([0, 200, 6000]));
        if (signal.aborted) return;
        yield event;
      }
      const last = events.at(-1)?.type;
      if (last !== "stop" && last !== "failure") await sleep(process.clock, LONGER_THAN_ANY_LIMIT_MS, signal);
    },
  };
}

/** A model that sends each reply at once, and never fails. */
export function instantModel(process: SimulatedProcess, reply: (request: ModelRequest) => ModelEvent[]): Model {
  return {
    id: "simulated/instant",
    async *stream(request) {
      await process.wait(0);
      yield* reply(request);
      yield { type: "stop", reason: "end", raw: "end" };
    },
  };
}

export function nativeCall(id: string, name: string, json: string): ModelEvent[] {
  return [{ type: "call.start", id, name }, { type: "call.delta", text: json }, { type: "call.end" }];
}

function eventsOf(world: World, piece: Piece): ModelEvent[] {
  switch (piece.kind) {
    case "prose":
      return [{ type: "text", text: piece.text }];
    case "reasoning":
      return [
        { type: "reasoning", text: piece.text },
        { type: "reasoning.end", data: world.freshName("signature") },
      ];
    case "stray-closer":
      return [{ type: "alive" }, { type: "text", text: `the rest of the body\n</act:${piece.tool}>\n` }];
    case "call": {
      const { call } = piece;
      if (!call.native) return [{ type: "text", text: tagOf(world.random, call) }];
      const json = JSON.stringify(call.args);
      const id = world.random.chance(0.9) ? world.freshName("native") : "";
      return nativeCall(id, call.tool, call.malformed ? `${json.slice(0, -1)},}` : json);
    }
  }
}

function tagOf(random: Random, { tool, args, malformed }: WrittenCall): string {
  const fields = Object.entries(args);
  const plain = fields.filter(([name]) => !BODIES.includes(name) && !CHILDREN.includes(name));
  const attributes = plain.map(([name, value]) => ` ${name}="${value}"`).join("");
  const opening = `<act:${tool}${attributes}${random.chance(0.03) ? ' act:await="true"' : ""}`;
  if (malformed) {
    const [unended, unclosed] = [
      `${opening}\n</act:${tool}>\n`,
      `${opening}>\ntext\n<act:make_dir path="swallowed"/>\n`,
    ];
    return random.pick([unended, unclosed, `<act:no_${tool}${attributes}/>\n`]);
  }
  const children = fields.filter(([name]) => CHILDREN.includes(name));
  const body =
    children.length > 0
      ? children.map(([name, value]) => `<${name}>\n${value}\n</${name}>\n`).join("")
      : fields.find(([name]) => BODIES.includes(name))?.[1];
  return body === undefined ? `${opening}/>\n` : `${opening}>\n${body}</act:${tool}>\n`;
}

/** So that a chunk can span the end of one call and the start of the next. */
function joined(events: ModelEvent[]): ModelEvent[] {
  const result: ModelEvent[] = [];
  for (const event of events) {
    const last = result.at(-1);
    if (event.type === "text" && last?.type === "text") last.text += event.text;
    else result.push(event);
  }
  return result;
}

function chunked({ random, scenario }: World, events: ModelEvent[]): ModelEvent[] {
  return events.flatMap((event) => {
    if (!("text" in event)) return event;
    const chunks: ModelEvent[] = [];
    for (let start = 0; start < event.text.length; ) {
      const end = start + random.between(1, scenario.longestChunk);
      chunks.push({ type: event.type, text: event.text.slice(start, end) });
      start = end;
    }
    return chunks;
  });
}

function withEnding(world: World, events: ModelEvent[]): ModelEvent[] {
  if (!world.goesWrong(1.5)) return [...events, { type: "stop", reason: "end", raw: "end" }];
  const sent = events.slice(0, world.random.between(0, events.length));
  const how = world.random.weighted({ length: 5, interrupted: 4, silent: 1, refusal: 1, rejected: 0.5 });
  if (how === "silent") return sent;
  if (how === "length" || how === "refusal") return [...sent, { type: "stop", reason: how, raw: how }];
  return [...sent, { type: "failure", failure: { kind: how, message: `The response was ${how}.` } }];
}

function transcribe(event: ModelEvent): string {
  if ("text" in event) return event.text;
  if (event.type === "call.start") return `[${event.name} `;
  if (event.type === "stop") return `[${event.reason}]`;
  if (event.type === "failure") return `[${event.failure.kind}]`;
  return event.type === "call.end" ? "]" : "";
}
