import { useState } from "preact/hooks";
import { count } from "../format.ts";

/** The selector that follows an emoji is left alone, or most READMEs would raise the alarm. */
const UNSEEN = String.raw`(?![\t\n]|(?<=\p{Emoji})\ufe0f)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
/** The server has already written these out in a diff. */
const ESCAPED = String.raw`\\u(?:00[0189][0-9a-f]|007f|061c|200[ef]|202[a-e]|206[6-9])`;
const WIDE = String.raw`[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff60\u{20000}-\u{3fffd}]+`;
const SPECIAL = new RegExp(`(${UNSEEN}|${ESCAPED})|(${WIDE})`, "gu");
const HIDDEN = new RegExp(`${UNSEEN}|${ESCAPED}`, "u");

const SHOWN_CHARS = 20_000;

export function hasHiddenCharacters(text: string): boolean {
  return HIDDEN.test(text);
}

/** Text exactly as it is: what would be invisible is spelt out, and a Chinese character takes two columns. */
export function Literal({ text }: { text: string }) {
  const pieces = [];
  let end = 0;
  for (const { 0: found, 1: hidden, index } of text.matchAll(SPECIAL)) {
    pieces.push(text.slice(end, index));
    pieces.push(hidden ? <mark class="unseen">{escapeOf(hidden)}</mark> : <span class="wide-text">{found}</span>);
    end = index + found.length;
  }
  return (
    <span class="literal">
      {pieces}
      {text.slice(end)}
    </span>
  );
}

function escapeOf(found: string): string {
  if (found.startsWith("\\")) return found;
  const code = (found.codePointAt(0) ?? 0).toString(16).padStart(4, "0");
  return code.length > 4 ? `\\u{${code}}` : `\\u${code}`;
}

export function Code({ text }: { text: string }) {
  const [most, setMost] = useState(SHOWN_CHARS);
  return (
    <div class="code">
      <pre>
        <Literal text={text.slice(0, most)} />
      </pre>
      {text.length > most && (
        <button type="button" class="more" onClick={() => setMost(most * 4)}>
          Show more: {count(text.length - most)} characters are left
        </button>
      )}
    </div>
  );
}
