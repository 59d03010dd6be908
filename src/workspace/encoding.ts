import { isUtf8 } from "node:buffer";
import { createRequire } from "node:module";
import { StringDecoder } from "node:string_decoder";

export interface TextFormat {
  /** A name that iconv-lite and ripgrep know, such as `utf-8`, `utf-16le`, `gbk` or `windows-1252`. */
  encoding: string;
  bom: boolean;
}

export interface DecodedText extends TextFormat {
  /** Without the BOM, and with its line endings as they are. */
  text: string;
}

export const plainUtf8: TextFormat = { encoding: "utf-8", bom: false };

// Loaded on first use: most runs meet only UTF-8, and the detector takes 100 ms to load.
const iconv = () => createRequire(import.meta.url)("iconv-lite") as typeof import("iconv-lite");
const chardet = () => (createRequire(import.meta.url)("jschardet") as typeof import("jschardet")).chardet;

/** The encodings that the detector may choose from: its name for each, and ours. */
const ENCODINGS: Record<string, string> = {
  ...{ "utf-8": "utf-8", "utf-8-sig": "utf-8", "utf-16": "utf-16", "utf-32": "utf-32" },
  ...{ "utf-16-le": "utf-16le", "utf-16-be": "utf-16be", "utf-32-le": "utf-32le", "utf-32-be": "utf-32be" },
  ...{ gb18030: "gbk", big5hkscs: "big5", cp932: "shift_jis", euc_jis_2004: "euc-jp", cp949: "euc-kr" },
  ...{ cp1250: "windows-1250", cp1251: "windows-1251", cp1252: "windows-1252", cp1253: "windows-1253" },
  ...{ cp1254: "windows-1254", "koi8-r": "koi8-r", "iso8859-1": "latin1" },
};
/** A non-ASCII word, or four accents. With less, the detector takes "déjà" for Russian and "crème" for Czech. */
const ENOUGH_EVIDENCE = /[\x80-\xff]{3}|^(?:[^\x80-\xff]*[\x80-\xff]){4}/;
const BINARY_SAMPLE_BYTES = 8192;
const SAMPLE_BYTES = 256 * 1024;

/** A file's text, or `undefined` if it is binary. Bytes that are invalid in its encoding become U+FFFD. */
export function decodeText(bytes: Uint8Array): DecodedText | undefined {
  const format = detectFormat(bytes);
  return format && { ...format, text: decode(bytes, format.encoding).slice(format.bom ? 1 : 0) };
}

/** The bytes of a text, or `undefined` if the encoding lacks one of its characters. */
export function encodeText(text: string, { encoding, bom }: TextFormat): Uint8Array | undefined {
  if (/\p{Cs}/u.test(text)) return undefined;
  const marked = bom ? `\uFEFF${text}` : text;
  const bytes = encoding === "utf-8" ? Buffer.from(marked) : iconv().encode(marked, encoding, { addBOM: false });
  // iconv-lite substitutes a question mark without saying so.
  return encoding.startsWith("utf-") || decode(bytes, encoding) === marked ? bytes : undefined;
}

/** Decodes a file piece by piece, holding back a character that is split between two pieces. */
export function pieceDecoder(encoding: string): (bytes: Uint8Array) => string {
  const decoder = encoding === "utf-8" ? new StringDecoder() : iconv().getDecoder(encoding, { stripBOM: false });
  return (bytes) => decoder.write(bufferOf(bytes));
}

export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function decode(bytes: Uint8Array, encoding: string): string {
  const buffer = bufferOf(bytes);
  return encoding === "utf-8" ? buffer.toString() : iconv().decode(buffer, encoding, { stripBOM: false });
}

/** `undefined` if the bytes are binary. */
export function detectFormat(bytes: Uint8Array): TextFormat | undefined {
  const start = bytes.subarray(0, BINARY_SAMPLE_BYTES);
  // The detector is not asked about UTF-8: it takes a coloured log, or a text that starts with "BM", for binary.
  const encoding = !start.includes(0) && isMostlyUtf8(bytes) ? "utf-8" : detectEncoding(bufferOf(bytes));
  if (!encoding) return undefined;
  const text = decode(start, encoding);
  const bom = text.startsWith("\uFEFF");
  // A table of small numbers passes for UTF-16, but has no white space.
  const isBinary = text.includes("\0") || (start.includes(0) && !bom && !/[ \n]/.test(text));
  return isBinary ? undefined : { encoding, bom };
}

/** Allows a few stray bytes, because reading such a file in another encoding would garble all the rest. */
function isMostlyUtf8(bytes: Uint8Array): boolean {
  if (isUtf8(bytes)) return true;
  const nonAscii = bufferOf(bytes)
    .toString("utf8", 0, 4 * SAMPLE_BYTES)
    .replace(/\p{ASCII}+/gu, "");
  const valid = nonAscii.replaceAll("\uFFFD", "").length;
  return valid >= 4 && valid >= 0.8 * nonAscii.length;
}

function detectEncoding(bytes: Buffer): string | undefined {
  const sample = sampleOf(bytes);
  const { encoding } = chardet().detect(Buffer.from(sample, "latin1"), {
    includeEncodings: Object.keys(ENCODINGS),
    excludeEncodings: ENOUGH_EVIDENCE.test(sample) ? null : ["cp1250", "cp1251", "cp1253", "cp1254", "koi8-r"],
    preferSuperset: true,
    compatNames: false,
  });
  const name = ENCODINGS[encoding ?? ""];
  // The detector names neither the byte order behind a BOM, nor GBK apart from its four-byte extension.
  if (name === "utf-16" || name === "utf-32") return `${name}${bytes[0] === 0xff ? "le" : "be"}`;
  return name === "gbk" && /[\x81-\xfe]\d[\x81-\xfe]\d/.test(sample) ? "gb18030" : name;
}

/** What the detector is shown, a byte to a character. ASCII lines are left out, or code would outvote its comments. */
function sampleOf(bytes: Buffer): string {
  const start = bytes.toString("latin1", 0, BINARY_SAMPLE_BYTES);
  // UTF-16, UTF-32 and binary files cannot be split into lines at a byte.
  if (/^\xff\xfe|^\xfe\xff|\0/.test(start)) return start;
  const from = Math.max(0, bytes.findIndex((byte) => byte > 0x7f) - 80);
  const lines = bytes.toString("latin1", from, from + SAMPLE_BYTES).split(/(?<=\n)/);
  return lines.filter((line) => /[\x80-\xff]/.test(line)).join("");
}
