import { nestsTooDeep } from "../arguments.ts";
import { messageOf } from "../errors.ts";
import { isObject, type Json, type JsonObject } from "../json.ts";
import { syntaxProblems } from "../wording/syntax.ts";

interface Member {
  /** With its quotes and escapes. */
  key: string;
  start?: number;
  end?: number;
}

/** A native call's JSON as it streams in. It notes where each top-level value lies, reading each character once. */
export class NativeArguments {
  text = "";
  bytes = 0;
  private readonly members: Member[] = [];
  private member?: Member;
  private depth = 0;
  private inString = false;
  private escaped = false;

  /** True if this piece closed the `path` string. */
  push(piece: string): boolean {
    let closedPath = false;
    for (let index = 0; index < piece.length; index++) {
      const char = piece.charAt(index);
      if (this.inString) closedPath = this.readString(char, this.text.length + index) || closedPath;
      else this.readStructure(char, this.text.length + index);
    }
    this.text += piece;
    this.bytes += Buffer.byteLength(piece);
    return closedPath;
  }

  /** The arguments of a finished call, parsed strictly. */
  parse(): { args: JsonObject; problem?: string } {
    let value: unknown;
    try {
      value = this.text.trim() === "" ? {} : JSON.parse(this.text);
    } catch (error) {
      return { args: this.closed(), problem: syntaxProblems.notJson(messageOf(error)) };
    }
    if (!isObject(value)) return { args: {}, problem: syntaxProblems.notAnObject };
    const args = value as JsonObject;
    if (Object.keys(args).length < this.members.length) return { args: {}, problem: syntaxProblems.duplicateKey };
    return nestsTooDeep(args) ? { args: {}, problem: syntaxProblems.tooDeep } : { args };
  }

  /** The values that are complete so far. */
  closed(): JsonObject {
    return Object.fromEntries(
      this.members.flatMap(({ key, start, end }) => (end ? entry(key, this.text.slice(start, end)) : [])),
    );
  }

  /** Those, and as much of `body` as arrived. Any other unfinished value is left out: half a path is a wrong path. */
  draft(body: string | undefined): JsonObject {
    const { member } = this;
    if (!member?.start || !this.inString || this.depth !== 1 || member.key !== JSON.stringify(body))
      return this.closed();
    const written = this.text.slice(member.start);
    // The text may stop inside an escape, which is at most five characters short of whole.
    for (let dropped = 0; dropped <= 5; dropped++) {
      const [pair] = entry(member.key, `${written.slice(0, written.length - dropped)}"`);
      if (pair) return { ...this.closed(), [pair[0]]: String(pair[1]).replace(/[\ud800-\udbff]$/, "") };
    }
    return this.closed();
  }

  private readString(char: string, position: number): boolean {
    const { member } = this;
    const inKey = member !== undefined && member.start === undefined;
    if (inKey) member.key += char;
    if (this.escaped) this.escaped = false;
    else if (char === "\\") this.escaped = true;
    else if (char === '"') this.inString = false;
    if (this.inString || inKey || this.depth !== 1 || !member) return false;
    member.end = position + 1;
    return member.key === '"path"';
  }

  private readStructure(char: string, position: number): void {
    if (this.depth === 1 && this.member && (char === "," || char === "}")) {
      this.member.end ??= position;
      this.member = undefined;
    }
    if (char === "{" || char === "[") this.depth++;
    else if (char === "}" || char === "]") this.depth--;
    else if (char === ":" && this.depth === 1 && this.member) this.member.start ??= position + 1;
    else if (char === '"') {
      this.inString = true;
      if (this.depth !== 1 || this.member) return;
      this.member = { key: char };
      this.members.push(this.member);
    }
  }
}

function entry(key: string, value: string): [string, Json][] {
  try {
    const parsed: Json = JSON.parse(value);
    return nestsTooDeep(parsed) ? [] : [[JSON.parse(key), parsed]];
  } catch {
    return [];
  }
}
