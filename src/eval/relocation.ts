import type { Json, JsonObject } from "../core/json.ts";
import type { ModelEvent } from "../core/model.ts";
import { escapeRegExp } from "../core/text.ts";

const NAMES_PLACES = ["path", "source", "destination", "command"];

/** Makes a session's absolute paths relative, so that its calls reach the trial's folder and never the original. */
export class Relocation {
  private readonly root?: RegExp;

  constructor(root: string | undefined) {
    this.root = root ? new RegExp(`(?<![\\w./-])${escapeRegExp(root)}(?![\\w.-])`, "g") : undefined;
  }

  text(text: string): string {
    return this.root ? text.replace(this.root, ".") : text;
  }

  /** A body is content, and stays as it is. */
  args(args: JsonObject): JsonObject {
    const moved = (name: string, value: Json) =>
      NAMES_PLACES.includes(name) && typeof value === "string" ? this.text(value) : value;
    return Object.fromEntries(Object.entries(args).map(([name, value]) => [name, moved(name, value)]));
  }

  /** `commands` are those that the response wrote as the bodies of tags. */
  event(event: ModelEvent, commands: string[]): ModelEvent {
    if (!("text" in event)) return event;
    if (event.type === "call.delta") return { ...event, text: this.json(event.text) };
    const inTags = event.text.replace(/<act:\w+ [^\n]{0,8192}?>/g, (tag) => this.text(tag));
    const text = commands.reduce((whole, command) => whole.replaceAll(command, () => this.text(command)), inTags);
    return { ...event, text };
  }

  private json(text: string): string {
    try {
      return JSON.stringify(this.args(JSON.parse(text)));
    } catch {
      // A call that was left open.
      return text.replace(/"path":"[^"]*"/, (path) => this.text(path));
    }
  }
}
