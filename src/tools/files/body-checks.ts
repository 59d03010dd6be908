import { invalid } from "../../core/refusals.ts";
import { bodyProblems } from "../../core/wording/files.ts";
import { promptWords } from "../../core/wording/prompt.ts";
import { countLines } from "../../workspace/lines.ts";

// Habits from chat that ruin a file. These are guesses, and a wrong refusal costs a round, so each needs several signs.

const sourceFile =
  /(\.([cm]?[jt]sx?|py|pyi|rb|go|rs|java|kts?|scala|swift|c|h|cc|cpp|hpp|cs|php|lua|pl|r|dart|exs?|hs|zig|sh|bash|zsh|ps1|bat|sql|jsonc?|ya?ml|toml|ini|xml|svg|html?|css|scss|less|vue|svelte|tf|proto|csv)|(^|\/)(Dockerfile|Makefile))$/i;

export function checkNotFenced(path: string, content: string, old = ""): void {
  const opening = /^\s*(`{3,}|~{3,})[\w+#. -]*\r?\n/;
  const fence = opening.exec(content.slice(0, 200))?.[1];
  if (!fence || !sourceFile.test(path) || opening.test(old.slice(0, 200))) return;
  if (content.trimEnd().endsWith(`\n${fence}`)) throw invalid(bodyProblems.fenced(path));
}

/** A small model may wrap a body as it has seen edit_file's wrapped, or copy an example with its dots. */
export function checkNotFromExample(path: string, content: string): void {
  if (path === promptWords.exampleText) throw invalid(bodyProblems.copiedExample);
  const text = content.trim();
  if (text.startsWith("<content>") && text.endsWith("</content>")) throw invalid(bodyProblems.wrapped(path));
}

export function checkNoHunkMarkers(path: string, newText: string, file: string): void {
  const marker = /^(<{5,9} ?SEARCH|>{5,9} ?REPLACE|<\/?(old|new)_text>)(?=\r?$)/m.exec(newText)?.[0];
  if (marker && sourceFile.test(path) && !file.includes(marker)) throw invalid(bodyProblems.hunkMarker(marker));
}

const minLinesLost = 5;
const codeComment = /^[ \t]*(\/\/|#|--|;|\/\*|\{\/\*|<!--|\.{3} |…).{1,120}$/gm;
/** In prose, `#` opens a heading, so only a comment or an aside on a line of its own counts. */
const proseAside = /^[ \t]*(<!--.{1,120}-->|[[(（【].{1,120}[\])）】])[ \t]*$/gm;

const subject =
  "(code|file|class|module|methods?|functions?|implementations?|imports?|tests?|contents?|lines|logic|config|sections?|chapters?|text|document|styles|fields|routes|cases)";
const remainder = "(rest of|remainder of|remaining|other|existing|previous|original)";
const omissions = [
  new RegExp(
    `\\b${remainder} (\\w+ ){0,2}${subject} (\\w+ ){0,2}(unchanged|the same|as before|as is|omitted|here)\\W*$`,
    "i",
  ),
  new RegExp(`(\\.{3}|…)\\W*(the )?${remainder} (\\w+ ){0,2}${subject}\\W*$`, "i"),
  new RegExp(`^\\W*(the )?(rest|remainder) of (\\w+ ){0,2}${subject}\\W*$`, "i"),
  new RegExp(`^\\W*(keep )?${remainder} (\\w+ ){0,2}${subject} ?(\\.{3}|…)`, "i"),
  /^\W*((the )?rest |everything else )(is |remains |stays )?(unchanged|the same|as before)\W*$/i,
  /^\W*(unchanged|same as before)\W*$|\bomitted for brevity\b/i,
  /(其余|其餘|其他|其它|剩余|剩餘|原有|以下|以上|后续).{0,8}(不变|不變|省略|同上|同前|保持原样)|(此处|此處)省略/,
];

/** `replaced` is the text that `content` takes the place of, in `file`. */
export function checkNoPlaceholder(path: string, content: string, replaced: string, file = replaced): void {
  if (countLines(replaced) - countLines(content) < minLinesLost || content.length > replaced.length * 0.9) return;
  for (const [match] of content.matchAll(sourceFile.test(path) ? codeComment : proseAside)) {
    const line = match.trim();
    if (omissions.some((omission) => omission.test(line)) && !file.includes(line)) {
      throw invalid(bodyProblems.placeholder(path, line));
    }
  }
}
