import { grouped, head, unicodeEscape } from "../core/text.ts";
import type { Envelope } from "./entries.ts";
import type { ExportLine } from "./export.ts";
import { withoutHeads } from "./heads.ts";

export const EXPORT_FORMATS = ["jsonl", "csv"] as const;
export type ExportFormat = (typeof EXPORT_FORMATS)[number];

const COLUMNS = [
  ...["time", "tenant", "session", "seq", "type", "actor", "user", "call", "tool", "decision", "rule", "by"],
  ...["arguments", "outcome", "erased", "facts", "hash", "head", "origin", "parent", "agent", "via"],
];
const HEAD_COLUMNS = ["tenant", "session", "seq", "hash", "head"];
/** Excel's cells hold 32,767. */
const LONGEST_CELL_CHARS = 32_000;

/** An export as text, a line at a time. `headsOnly` leaves out everything else but problems in JSON Lines. */
export async function* renderExport(
  lines: AsyncIterable<ExportLine>,
  { format, headsOnly = false }: { format: ExportFormat; headsOnly?: boolean },
): AsyncGenerator<string> {
  const columns = headsOnly ? HEAD_COLUMNS : COLUMNS;
  for await (const line of lines) {
    // Without the mark, Excel reads UTF-8 in the local code page.
    if (format === "csv" && line.kind === "export") yield `\ufeff${columns.join(",")}\r\n`;
    if (headsOnly && line.kind !== "head" && (line.kind !== "problem" || format === "csv")) continue;
    if (format === "jsonl") yield jsonLine(line);
    else {
      const cells = cellsOf(line);
      if (cells)
        yield `${columns.map((name) => (name === "head" ? (cells.head ?? "") : cell(cells[name]))).join(",")}\r\n`;
    }
  }
}

/** ASCII alone, so that no code page on the way can change what was hashed, and no terminal takes it as a command. */
function jsonLine(line: ExportLine): string {
  const text = JSON.stringify(line).replace(/[\u007f-\uffff]/g, unicodeEscape);
  return `${line.kind === "head" ? text : withoutHeads(text)}\n`;
}

function cellsOf(line: ExportLine): Record<string, unknown> | undefined {
  switch (line.kind) {
    case "record":
      return { ...line, by: line.by.join(", "), facts: (JSON.parse(line.envelope) as Envelope).facts };
    case "head":
      return { ...line, type: "head" };
    case "problem":
      return { ...line, type: "problem", outcome: line.message };
    default:
      return undefined;
  }
}

function cell(value: unknown): string {
  if (value === null || value === undefined || value === "" || value === false) return "";
  if (typeof value === "number") return String(value);
  if (value === true) return "yes";
  // A spreadsheet that splits at semicolons would start a cell after one, quoted or not.
  const unsafe = /[\p{Cc}\u2028-\u202e\u2066-\u2069]|;(?=[\s"]{0,99}[=+\-@])/gu;
  let text = withoutHeads(typeof value === "string" ? value : JSON.stringify(value)).replace(unsafe, unicodeEscape);
  if (text.length > LONGEST_CELL_CHARS)
    text = `${head(text, LONGEST_CELL_CHARS)} [${grouped(text.length - LONGEST_CELL_CHARS)} more characters]`;
  const isFormula = /^\s*[=+\-@'＝＋－＠]/.test(text);
  const isValue = /^(\d[\d\s.,:/%e+-]*|true|false)$/i.test(text);
  return `"${isFormula || isValue ? "'" : ""}${text.replaceAll('"', '""')}"`;
}
