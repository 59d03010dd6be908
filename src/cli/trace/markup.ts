import { inert } from "../host.ts";

/** HTML that `html` made. Nothing else reaches a page unescaped. */
export class Markup {
  constructor(readonly source: string) {}
}

type Piece = Markup | string | number | false | null | undefined | Piece[];

/** A template whose values are text, in an element or in a quoted attribute, unless they are `Markup`. */
export function html(strings: TemplateStringsArray, ...values: Piece[]): Markup {
  return new Markup(strings.map((text, index) => text.replace(/\n\s*/g, "") + sourceOf(values[index])).join(""));
}

function sourceOf(piece: Piece): string {
  if (piece instanceof Markup) return piece.source;
  if (Array.isArray(piece)) return piece.map(sourceOf).join("");
  if (piece === false || piece === null || piece === undefined) return "";
  return inert(String(piece)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
