import { SHORTEST_GUESS } from "../../../core/credentials.ts";
import { formsOf } from "../../../core/secret-forms.ts";
import { placeholderOf } from "../../../core/secrets.ts";

/** Tokens keep coming for as long as a process runs, and those before the latest have expired. */
const MOST_KEPT = 24;
const PLACEHOLDER = placeholderOf("oauth");

/**
 * Takes tokens out of whatever a server says. Unlike `Secrets`, it leaves all else as it is, and so can be given
 * whole messages, with their images and tool definitions.
 */
export class TokenMask {
  private readonly forms = new Map<string, string[]>();

  add(...tokens: (string | undefined)[]): void {
    for (const token of tokens) {
      if (token === undefined || token.length < SHORTEST_GUESS) continue;
      const forms = this.forms.get(token) ?? formsOf(token);
      // A map keeps the order of insertion, so this makes it the latest.
      this.forms.delete(token);
      this.forms.set(token, forms);
    }
    for (const token of [...this.forms.keys()].slice(0, -MOST_KEPT)) this.forms.delete(token);
  }

  text(text: string): string {
    return [...this.forms.values()].flat().reduce((rest, form) => rest.replaceAll(form, PLACEHOLDER), text);
  }

  /** Keys too. */
  json<Value>(value: Value): Value {
    if (this.forms.size === 0) return value;
    const text = JSON.stringify(value);
    const masked = this.text(text);
    return masked === text ? value : JSON.parse(masked);
  }
}
