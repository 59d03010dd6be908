import { createParser, type EventSourceParser } from "eventsource-parser";
import { type JsonObject, parseObject } from "../core/json.ts";
import type { ModelEvent } from "../core/model.ts";
import { type Decoder, StreamFault, type WireFormat } from "./format.ts";
import { AbnormalStop } from "./stop-reasons.ts";
import { StreamSize } from "./stream-size.ts";

/** Turns the bytes of a successful response into events. It does no I/O, and never throws. */
export class ResponseReader {
  /** The response said that it was finished. */
  stopped = false;
  fault: StreamFault | AbnormalStop | undefined;
  /** The body holds neither events nor a completion: a web page, for instance. */
  foreign = false;
  private events: ModelEvent[] = [];
  private shape: "unknown" | "events" | "document" = "unknown";
  private document = "";
  private sawEvent = false;
  private readonly utf8 = new TextDecoder();
  private readonly size = new StreamSize();
  private readonly decoder: Decoder;
  private readonly parser: EventSourceParser;

  constructor(
    format: WireFormat,
    private readonly labelledAsEvents: boolean,
  ) {
    this.decoder = format.createDecoder((event) => this.collect(event));
    this.parser = createParser({
      onEvent: ({ data, event }) => {
        this.sawEvent = true;
        if (data && !this.stopped) this.decoder.event(data, event);
      },
      onComment: () => this.collect({ type: "alive" }),
    });
  }

  get isOver(): boolean {
    return this.stopped || this.foreign || this.fault !== undefined;
  }

  /** The provider's own error, if it reported one. */
  get errorBody(): JsonObject | undefined {
    return this.fault instanceof StreamFault ? this.fault.body : undefined;
  }

  /** If the body ended with more to come: the fields that ask for it. The reader is then ready for that body. */
  takeContinuation(): JsonObject | undefined {
    const { continuation } = this.decoder;
    this.decoder.continuation = undefined;
    this.shape = "unknown";
    this.document = "";
    return continuation;
  }

  feed(bytes: Uint8Array): ModelEvent[] {
    const events = this.attempt(() => {
      this.size.add(bytes.length);
      this.read(this.utf8.decode(bytes, { stream: true }));
    });
    return events.length > 0 ? events : [{ type: "alive" }];
  }

  /** `complete`: the body ended as HTTP says it should. */
  end(complete: boolean): ModelEvent[] {
    const last = this.attempt(() => {
      if (this.shape === "document") this.readDocument(complete);
      // The last event may lack its blank line.
      else this.parser.feed("\n\n");
    });
    // An event that was cut in two is only a symptom of the broken connection.
    if (this.fault instanceof StreamFault && !this.errorBody && this.shape !== "document") this.fault = undefined;
    if (complete && this.shape === "events" && !this.sawEvent && !this.labelledAsEvents) this.foreign = true;
    if (!this.isOver) last.push(...this.attempt(() => this.decoder.end(complete)));
    if (complete && this.shape === "document" && !this.isOver && !this.decoder.continuation) this.foreign = true;
    return last;
  }

  /** Servers mislabel their bodies, so the first character decides. */
  private read(text: string): void {
    if (this.shape === "unknown") {
      const first = /\S/.exec(text)?.[0];
      if (first === undefined) return;
      this.foreign = first === "<";
      this.shape = first === "{" ? "document" : "events";
    }
    if (this.shape === "events") this.parser.feed(text);
    else this.document += text;
  }

  private readDocument(complete: boolean): void {
    const value = complete ? parseObject(this.document) : undefined;
    if (value) this.decoder.document(value);
  }

  private attempt(step: () => void): ModelEvent[] {
    try {
      step();
    } catch (error) {
      const isKnown = error instanceof StreamFault || error instanceof AbnormalStop;
      this.fault = isKnown ? error : new StreamFault(`its response could not be read (${error})`);
    }
    const { events } = this;
    this.events = [];
    return events;
  }

  /** Deltas that arrived together are joined: it delays nothing, and spares every later stage a step for each. */
  private collect(event: ModelEvent): void {
    if (this.stopped) return;
    this.size.note(event);
    const last = this.events.at(-1);
    if (last?.type === event.type && "text" in last && "text" in event) last.text += event.text;
    else this.events.push(event);
    this.stopped = event.type === "stop";
  }
}
