import { useMemo, useState } from "preact/hooks";
import { plural } from "../format.ts";
import { hasHiddenCharacters, Literal } from "./literal.tsx";
import { Note } from "./states.tsx";

const SHOWN_LINES = 400;

interface Line {
  kind: "title" | "hunk" | "added" | "removed" | "same" | "remark";
  text: string;
  before?: number;
  after?: number;
}

export function isDiff(text: string): boolean {
  return /^@@ -\d+,\d+ \+\d+,\d+ @@$/m.test(text);
}

/** A title for each path, with unified hunks under it. Every line is kept, whatever it is. */
function linesOf(diff: string): Line[] {
  let [before, after, isInHunk] = [0, 0, false];
  return diff.split("\n").map((text): Line => {
    const hunk = /^@@ -(\d+),\d+ \+(\d+),\d+ @@$/.exec(text);
    if (hunk) {
      [before, after, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      return { kind: "hunk", text };
    }
    if (isInHunk && text[0] === "+") return { kind: "added", text, after: after++ };
    if (isInHunk && text[0] === "-") return { kind: "removed", text, before: before++ };
    if (isInHunk && text[0] === " ") return { kind: "same", text, before: before++, after: after++ };
    if (text[0] === "\\") return { kind: "remark", text };
    isInHunk = false;
    return { kind: "title", text };
  });
}

export function Diff({ text }: { text: string }) {
  const lines = useMemo(() => linesOf(text), [text]);
  const [most, setMost] = useState(SHOWN_LINES);
  const rows = useMemo(() => lines.slice(0, most).map((line, at) => <Row key={at} {...line} />), [lines, most]);
  return (
    <div class="code diff">
      {rows}
      {lines.length > most && (
        <button type="button" class="more" data-repeats onClick={() => setMost(most * 4)}>
          Show more: {plural(lines.length - most, "line")} not shown
        </button>
      )}
    </div>
  );
}

function Row({ kind, text, before, after }: Line) {
  const isContent = before !== undefined || after !== undefined;
  return (
    <div class={`diff-line ${kind}`}>
      {isContent && <span class="gutter" data-line={before} />}
      {isContent && <span class="gutter" data-line={after} />}
      {isContent && <span class="sign">{text[0]}</span>}
      <Literal text={isContent ? text.slice(1) : text} />
    </div>
  );
}

export function HiddenWarning({ text }: { text: string }) {
  if (!hasHiddenCharacters(text)) return null;
  return (
    <Note tone="warn">
      This has characters that are invisible or change the direction of text, or escapes for them. Each is marked.
    </Note>
  );
}
