import fs from "node:fs";
import { Document, isMap, isSeq, parseDocument } from "yaml";
import { parseSuite } from "../../eval/suite.ts";
import { readSettingsBytes } from "../../settings/document.ts";
import { decodeText, encodeText, plainUtf8 } from "../../workspace/encoding.ts";
import { plainText } from "../../workspace/input-files.ts";
import { usesCrlf, withLineEndings } from "../../workspace/lines.ts";

const ON_ONE_LINE = { defaultStringType: "QUOTE_DOUBLE", defaultKeyType: "PLAIN", doubleQuotedAsJSON: true } as const;

/** Where the cases are a block list, the text around the new one stays byte for byte. */
function withCase(text: string, entry: object): string {
  // A suite's reader takes a line that starts with a no-break space for a pasting mistake.
  const quoting = JSON.stringify(entry).includes("\u00a0") ? ON_ONE_LINE : {};
  const options = { lineWidth: 0, aliasDuplicateObjects: false, ...quoting };
  const document = parseDocument(text);
  const cases = document.get("cases", true);
  if (isSeq(cases) && !cases.flow && cases.range) {
    const [start, end] = cases.range;
    const indent = " ".repeat(start - text.lastIndexOf("\n", start) - 1);
    const item = new Document([entry], options).toString(options).replace(/(?<=^|\n)(?=[^\n])/g, indent);
    const before = text.slice(0, end);
    return `${before}${before.endsWith("\n") ? "" : "\n"}${item}${text.slice(end)}`;
  }
  const node = document.createNode(entry, options);
  if (isSeq(cases)) Object.assign(cases, { flow: false }).add(node);
  else document.set("cases", document.createNode(isMap(cases) ? [cases, node] : [node]));
  return document.toString(options);
}

export function appendCase(file: string, original: Uint8Array, entry: object): void {
  const text = withCase(plainText(original, file), entry);
  const format = decodeText(original) ?? { ...plainUtf8, text: "" };
  const edited = withLineEndings(text, usesCrlf(format.text));
  const real = fs.existsSync(file) ? fs.realpathSync(file) : file;
  const temporary = `${real}.${process.pid}.tmp`;
  try {
    const mode = fs.statSync(real, { throwIfNoEntry: false })?.mode;
    fs.writeFileSync(temporary, encodeText(edited, format) ?? edited, { mode });
    // The suite is replaced only by one that can be read.
    parseSuite(readSettingsBytes(temporary) ?? new Uint8Array(), file);
    fs.renameSync(temporary, real);
  } finally {
    fs.rmSync(temporary, { force: true });
  }
}
