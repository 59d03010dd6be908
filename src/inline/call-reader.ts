import type { JsonObject } from "../core/json.ts";
import type { Arrival, ScanEvent } from "../core/scanning.ts";
import { argumentProblems } from "../core/wording/arguments.ts";
import { syntaxProblems } from "../core/wording/syntax.ts";
import { type OpeningTag, parseOpeningTag, type TagForm, toArguments } from "./attributes.ts";
import type { Cursor, Pending } from "./cursor.ts";

const LONGEST_TAG_CHARS = 256 * 1024;
export const AFTER_A_CALL = ["<act:", "</act:", "</think>"];

type Step = Pending<ScanEvent | undefined>;

/** A body, or one child element of it. */
interface Text {
  name: string;
  closer: string;
  nextTags: string[];
  pieces: string[];
  /** The newline that followed the opening tag, which is not part of the text. Unset until that is known. */
  openingNewline?: string;
  atLineStart: boolean;
}

/** Reads one call, from just after its name to its closing tag. */
export class CallReader {
  private source = "";
  private quote?: string;
  private tag?: OpeningTag;
  private text?: Text;
  private readonly texts = new Map<string, string>();
  private bytes = 0;

  constructor(
    private readonly cursor: Cursor,
    private readonly tool: TagForm,
    private readonly maxBodyBytes: number,
  ) {}

  /** Consumes a little. Gives `target` once the opening tag is read, and `close` when the call is over. */
  step(): Step {
    if (!this.tag) return this.readTag();
    return this.text ? this.readText(this.text, this.tag) : this.readBetweenChildren(this.tag);
  }

  /** Whether the text that is still held back, now that no more will come, is the beginning of a closing tag. */
  endsInCloser(normally: boolean): boolean {
    const held = this.cursor.peek("</act".length);
    // A whole `</act` at a normal end is a closing tag, sound or botched, and has to be read.
    if (held === "</act") return !normally;
    return this.text !== undefined && "</act".startsWith(held);
  }

  /** The call as far as it got. */
  abandon(normally: boolean): ScanEvent {
    const { text } = this;
    // A draft that holds a botched closing tag would, if continued, put that tag and the prose after it in the file.
    const botched = ["</act", `</${this.tool.name}`, "</file>"];
    const written = normally && text && !this.tag?.mark ? text.pieces.join("") : "";
    if (text && botched.some((closer) => written.includes(closer)))
      return this.malformed(syntaxProblems.wrongCloser(text.closer));
    // Half a surrogate pair is no character, and the model will send the whole of it when it goes on.
    if (text && this.tool.body.length === 1)
      this.texts.set(text.name, text.pieces.join("").replace(/[\ud800-\udbff]$/, ""));
    return {
      type: "close",
      arrival: "partial",
      args: { ...this.tag?.args, ...Object.fromEntries(this.texts) },
      awaits: false,
    };
  }

  private readTag(): Step {
    const { cursor } = this;
    if (cursor.peek() === "\n") {
      const lostItsEnd = cursor.seesAny(["<act:", "</act:"], 1);
      if (lostItsEnd) return lostItsEnd === "wait" ? "wait" : this.malformed(syntaxProblems.unendedTag);
    }
    const char = cursor.take(1);
    if (char === ">" && !this.quote) return this.endTag();
    if (char === "<" && !this.quote) return this.malformed(syntaxProblems.unendedTag);
    if (char === this.quote) this.quote = undefined;
    else if (char === '"' || char === "'") this.quote ??= char;
    this.source += char;
    return this.source.length > LONGEST_TAG_CHARS
      ? this.malformed(syntaxProblems.longTag(LONGEST_TAG_CHARS))
      : undefined;
  }

  private endTag(): ScanEvent {
    const tag = parseOpeningTag(this.source, this.tool);
    this.tag = tag;
    if (tag.problem) return this.malformed(tag.problem);
    if (tag.selfClosing) return this.close("whole", tag.args);
    const [name, second] = this.tool.body;
    if (name !== undefined && second === undefined)
      this.startText(name, this.closer(`act:${this.tool.name}`), AFTER_A_CALL);
    return { type: "target", args: tag.args };
  }

  private readBetweenChildren(tag: OpeningTag): Step {
    const { cursor, tool } = this;
    if (cursor.takeUntil(/\S/g) !== "") return undefined;
    const closer = this.closer(`act:${tool.name}`);
    const closes = cursor.seesCloser(closer, AFTER_A_CALL);
    if (closes === "wait") return "wait";
    if (closes) {
      cursor.take(closer.length);
      return this.whole(tag);
    }
    for (const name of tool.body) {
      for (const opener of tag.mark ? [`<${name}>`, `<${name} ${tag.mark}>`] : [`<${name}>`]) {
        const opens = cursor.sees(opener);
        if (opens === "wait") return "wait";
        if (!opens) continue;
        cursor.take(opener.length);
        if (this.texts.has(name)) return this.malformed(syntaxProblems.repeated(name));
        this.startText(name, this.closer(name), ["</act:", ...tool.body.map((sibling) => `<${sibling}`)]);
        return undefined;
      }
    }
    return this.malformed(
      tool.body.length > 0 ? syntaxProblems.betweenChildren(tool.body) : syntaxProblems.takesNoBody(tool.name),
    );
  }

  private readText(text: Text, tag: OpeningTag): Step {
    const { cursor } = this;
    if (text.openingNewline === undefined) {
      const spaces = cursor.run(/[ \t]{0,80}/y, 0);
      if (spaces === "wait") return "wait";
      const [crlf, lf] = [cursor.sees("\r\n", spaces.text.length), cursor.sees("\n", spaces.text.length)];
      if (crlf === "wait") return "wait";
      text.openingNewline = crlf ? "\r\n" : lf ? "\n" : "";
      if (text.openingNewline) cursor.take(spaces.text.length + text.openingNewline.length);
      return undefined;
    }
    const plain = cursor.takeUntil(/</g);
    if (plain !== "") return this.append(text, plain);

    const closes = cursor.seesCloser(text.closer, text.nextTags);
    if (closes) return closes === "wait" ? "wait" : this.endText(text, tag);
    if (text.atLineStart && !tag.mark) {
      const [opens, closesCall] = [
        cursor.sees("<act:"),
        this.tool.body.length > 1 && cursor.sees(`</act:${this.tool.name}>`),
      ];
      if (opens === "wait" || closesCall === "wait") return "wait";
      if (opens) return this.malformed(syntaxProblems.tagInBody(this.tool.name));
      if (closesCall) return this.malformed(syntaxProblems.unclosedChild(text.name));
    }
    return this.append(text, cursor.take(1));
  }

  private startText(name: string, closer: string, nextTags: string[]): void {
    this.text = { name, closer, nextTags, pieces: [], atLineStart: true };
  }

  private append(text: Text, piece: string): ScanEvent | undefined {
    text.pieces.push(piece);
    text.atLineStart = piece.endsWith("\n");
    // A lone half of a surrogate pair counts as three bytes, but a pair as four wherever it was split.
    const halves = Number(/^[\udc00-\udfff]/.test(piece)) + Number(/[\ud800-\udbff]/.test(piece.slice(-1)));
    this.bytes += Buffer.byteLength(piece) - halves;
    return this.bytes > this.maxBodyBytes ? this.malformed(syntaxProblems.tooLarge(this.maxBodyBytes)) : undefined;
  }

  private endText(text: Text, tag: OpeningTag): ScanEvent | undefined {
    this.cursor.take(text.closer.length);
    this.text = undefined;
    const value = text.pieces.join("");
    if (this.tool.body.length === 1) {
      const givenAsAttribute = Object.hasOwn(tag.args, text.name) && value.trim() === "";
      if (!givenAsAttribute) this.texts.set(text.name, value);
      return this.whole(tag);
    }
    const newline = text.openingNewline === "\r\n" && value.endsWith("\r\n") ? 2 : Number(value.endsWith("\n"));
    this.texts.set(text.name, value.slice(0, value.length - newline));
    return undefined;
  }

  private whole(tag: OpeningTag): ScanEvent {
    const twice = [...this.texts.keys()].find((name) => Object.hasOwn(tag.args, name));
    if (twice !== undefined) return this.malformed(syntaxProblems.repeated(twice));
    const { args, problems } = toArguments(this.texts, this.tool);
    return problems.length > 0
      ? this.malformed(argumentProblems.list(problems))
      : this.close("whole", { ...tag.args, ...args });
  }

  private closer(name: string): string {
    return this.tag?.mark ? `</${name} ${this.tag.mark}>` : `</${name}>`;
  }

  private malformed(problem: string): ScanEvent {
    return this.close("malformed", this.tag?.args ?? {}, problem);
  }

  private close(arrival: Arrival, args: JsonObject, problem?: string): ScanEvent {
    return { type: "close", arrival, args, awaits: this.tag?.awaits ?? false, problem };
  }
}
