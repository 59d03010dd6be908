import type { ToolPrompt } from "../core/conversation/context.ts";
import type { Limits } from "../core/limits.ts";
import type { Channel, ScanEvent, Scanner, TagCheck } from "../core/scanning.ts";
import { namesOffered } from "../core/tool.ts";
import { syntaxProblems } from "../core/wording/syntax.ts";
import type { TagForm } from "./attributes.ts";
import { AFTER_A_CALL, CallReader } from "./call-reader.ts";
import { Cursor, type Pending } from "./cursor.ts";
import { HeldTags } from "./held-tags.ts";
import { Markdown } from "./markdown.ts";

export interface ScannerOptions {
  /** Absent when tags mean nothing, and only `<think>` is looked for. */
  tools?: ReadonlyMap<string, TagForm>;
  reasoningCalls: boolean;
  maxBodyBytes: number;
  check?: TagCheck;
}

export function scannersFor(
  tags: ToolPrompt["tags"],
  tools: ToolPrompt["tools"],
  { maxBodyBytes }: Limits,
): ToolPrompt["createScanner"] {
  const options = { tools: tags === "none" ? undefined : tools, reasoningCalls: tags === "anywhere", maxBodyBytes };
  return (channel, check) => new TagScanner(channel, { ...options, check });
}

/** Finds `<act:…>` calls in streaming text. It never throws, and how the text is chunked changes nothing. */
export class TagScanner implements Scanner {
  private readonly cursor = new Cursor();
  private markdown = new Markdown();
  private events: ScanEvent[] = [];
  private readonly held?: HeldTags;
  private call?: CallReader;
  private thinking: boolean;
  private justAfterTag = false;
  private halted = false;
  /** How many tags of each tool were quoted and not yet closed; their closers are prose too. */
  private readonly quoted = new Map<string, number>();
  private readonly called = new Set<string>();
  /** All of the text, for as long as it is only presumed to be reasoning. */
  private presumed?: string[];

  constructor(
    private readonly channel: Channel,
    private readonly options: ScannerOptions,
  ) {
    this.thinking = channel !== "answer";
    this.held = options.check && new HeldTags(options.check);
    if (channel === "presumed-reasoning") this.presumed = [];
  }

  push(text: string): ScanEvent[] {
    if (this.halted) return [];
    this.presumed?.push(text);
    this.cursor.feed(text);
    this.scan();
    return this.drain();
  }

  end(normally: boolean): ScanEvent[] {
    const { cursor } = this;
    if (this.halted) return [];
    cursor.ending = normally ? "normal" : "cut";
    // What may be the start of a closing tag is not part of the draft.
    if (this.call?.endsInCloser(normally)) cursor.take(Infinity);
    this.scan();
    if (this.call) this.emit(this.call.abandon(normally));
    this.endLine();
    const events = this.drain();
    if (!this.presumed || !normally || this.halted) return events;

    const answer = new TagScanner("answer", this.options);
    const again = [...answer.push(this.presumed.join("")), ...answer.end(true)];
    return [...events, ...again.filter((event) => event.type !== "raw")];
  }

  private scan(): void {
    while (!this.cursor.isEmpty && !this.halted) {
      const step = this.call ? this.call.step() : this.readProse();
      if (step === "wait") return;
      if (step) this.emit(step);
    }
  }

  private emit(event: ScanEvent): void {
    if (event.type === "close") {
      this.reportConsumed();
      this.call = undefined;
      this.justAfterTag = true;
      this.halted = event.arrival === "malformed";
    }
    this.events.push(event);
  }

  private reportConsumed(): void {
    const text = this.cursor.takeConsumed();
    if (text !== "") this.events.push({ type: "raw", text });
  }

  private drain(): ScanEvent[] {
    this.reportConsumed();
    const { events, held } = this;
    this.events = [];
    return held ? events.flatMap((event) => held.pass(event)) : events;
  }

  private readProse(): Pending<undefined> {
    const { cursor } = this;
    if (this.justAfterTag) {
      // The rest of a tag's line is not prose unless it says something.
      cursor.takeUntil(/[^ \t\r]/g);
      if (cursor.isEmpty) return undefined;
      if (cursor.peek() === "\n") cursor.take(1);
      this.justAfterTag = false;
      return undefined;
    }
    const plain = cursor.takeUntil(/[<\n]/g);
    if (plain !== "") return this.say(plain);
    if (cursor.peek() === "\n") {
      this.endLine();
      return this.emitText(cursor.take(1));
    }
    const found = this.readOpeningTag() || this.readThinkTag() || this.readClosingTag();
    if (found === "wait") return "wait";
    return found ? undefined : this.say(cursor.take(1));
  }

  private get callsRun(): boolean {
    return this.options.tools !== undefined && (!this.thinking || this.options.reasoningCalls);
  }

  private readOpeningTag(): Pending<boolean> {
    const { cursor, markdown, options } = this;
    const opens = this.callsRun && markdown.atColumnZero && !markdown.inFence && cursor.sees("<act:");
    if (opens !== true) return opens;
    const name = cursor.run(/[\w.-]{0,128}/y, "<act:".length);
    if (name === "wait") return "wait";
    this.reportConsumed();
    cursor.take("<act:".length + name.text.length);
    this.emit({ type: "open", tool: name.text, inReasoning: this.thinking });
    this.quoted.clear();
    this.called.add(name.text);

    const tool = options.tools?.get(name.text);
    // Where no tag runs, one that names no tool is prose like any other, and must be read to its end.
    const isProse = !tool && options.check?.mayRefuse(name.text, "");
    const form = tool ?? (isProse ? { name: name.text, schema: {}, body: ["text"] } : undefined);
    if (form) this.call = new CallReader(cursor, form, options.maxBodyBytes);
    else if (cursor.isEmpty) this.emit({ type: "close", arrival: "partial", args: {}, awaits: false });
    else {
      const problem = syntaxProblems.unknownTool(name.text, namesOffered(options.tools ?? new Map()));
      this.emit({ type: "close", arrival: "malformed", args: {}, awaits: false, problem });
    }
    return true;
  }

  private readThinkTag(): Pending<boolean> {
    const { cursor, markdown, thinking } = this;
    if (this.channel === "reasoning") return false;
    const opens = markdown.lineIsBlank && !markdown.inFence && cursor.sees("<think>");
    const closes = thinking ? cursor.sees("</think>") : !markdown.inFence && cursor.seesCloser("</think>", ["<act:"]);
    if (opens === "wait" || closes === "wait") return "wait";
    const isOrphan = closes && !thinking;
    // Mid-line it is most likely being talked about, which is safe to assume as long as no call has run.
    const isMention = markdown.lineHasCode || (!markdown.lineIsBlank && this.called.size === 0);
    if ((!opens && !closes) || (isOrphan && isMention)) return false;

    cursor.take(opens ? "<think>".length : "</think>".length);
    this.endLine();
    if (isOrphan) this.emit({ type: "orphan-think" });
    this.markdown = new Markdown();
    this.quoted.clear();
    this.thinking = opens;
    this.presumed = undefined;
    this.justAfterTag = true;
    return true;
  }

  private readClosingTag(): Pending<boolean> {
    const { cursor } = this;
    const starts = this.callsRun && cursor.sees("</act:");
    if (starts !== true) return starts;
    const inside = cursor.run(/[\w.-]{0,128}(?: [^\s<>]{0,64})?/y, "</act:".length);
    if (inside === "wait") return "wait";
    const closer = `</act:${inside.text}>`;
    const closes = cursor.seesCloser(closer, AFTER_A_CALL);
    if (closes !== true) return closes;

    const [tool = ""] = inside.text.split(" ");
    const { inFence } = this.markdown;
    this.endLine();
    const quoted = this.quoted.get(tool) ?? 0;
    // In a fence or in reasoning a closer is most likely an example, unless a call of that tool could have met it.
    if (quoted > 0 || ((inFence || this.thinking) && !this.called.has(tool))) {
      this.quoted.set(tool, Math.max(0, quoted - 1));
      this.say(cursor.take(closer.length));
      return true;
    }
    cursor.take(closer.length);
    this.emit({ type: "stray-closer", tool });
    this.halted = true;
    return true;
  }

  private endLine(): void {
    for (const { tool, tag, place, selfClosing } of this.markdown.endLine(this.options.tools)) {
      if (!this.options.tools) return;
      if (!selfClosing) this.quoted.set(tool, (this.quoted.get(tool) ?? 0) + 1);
      this.emit({ type: "near-miss", tool, tag, place: this.thinking ? "reasoning" : place });
    }
  }

  private say(text: string): undefined {
    this.markdown.add(text);
    return this.emitText(text);
  }

  private emitText(text: string): undefined {
    const type = this.thinking ? "thought" : "prose";
    const last = this.events.at(-1);
    if (last?.type === type) last.text += text;
    else this.events.push({ type, text });
    return undefined;
  }
}
