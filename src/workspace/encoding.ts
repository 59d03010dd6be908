import { isUtf8 } from "node:buffer";
import { bufferOf, decodeAs, encodeAs } from "./codecs.ts";
import { guessEncoding, guessUtf16 } from "./guess-encoding.ts";

export interface TextFormat {
  /** A name that iconv-lite knows, such as `utf-8`, `utf-16le`, `gbk` or `windows-1252`. */
  encoding: string;
  bom: boolean;
}

export interface DecodedText extends TextFormat {
  /** Without the BOM, and with its line endings as they are. */
  text: string;
}

export const plainUtf8: TextFormat = { encoding: "utf-8", bom: false };

// UTF-32LE comes first, because its mark begins with that of UTF-16LE.
const byteOrderMarks = [
  { encoding: "utf-32le", mark: [0xff, 0xfe, 0, 0] },
  { encoding: "utf-32be", mark: [0, 0, 0xfe, 0xff] },
  { encoding: "utf-8", mark: [0xef, 0xbb, 0xbf] },
  { encoding: "utf-16le", mark: [0xff, 0xfe] },
  { encoding: "utf-16be", mark: [0xfe, 0xff] },
  { encoding: "gb18030", mark: [0x84, 0x31, 0x95, 0x33] },
];
const sampleBytes = 8192;

/** A file's text, or `undefined` if it is binary. Bytes that are invalid in its encoding become U+FFFD. */
export function decodeText(bytes: Uint8Array): DecodedText | undefined {
  const format = detectFormat(bytes);
  if (!format) return undefined;
  const text = decodeAs(bytes, format.encoding);
  return { ...format, text: format.bom ? text.slice(1) : text };
}

/** The bytes of a text, or `undefined` if the encoding lacks one of its characters. */
export function encodeText(text: string, { encoding, bom }: TextFormat): Uint8Array | undefined {
  if (/\p{Cs}/u.test(text)) return undefined;
  const marked = bom ? `\uFEFF${text}` : text;
  const bytes = encodeAs(marked, encoding);
  // iconv-lite substitutes a question mark without saying so.
  return encoding.startsWith("utf-") || decodeAs(bytes, encoding) === marked ? bytes : undefined;
}

export function detectFormat(bytes: Uint8Array): TextFormat | undefined {
  const sample = bytes.subarray(0, sampleBytes);
  const marked = byteOrderMarks.find(({ mark }) => mark.every((byte, index) => bytes[index] === byte));
  if (marked) {
    return decodeAs(sample, marked.encoding).includes("\0") ? undefined : { encoding: marked.encoding, bom: true };
  }
  const encoding = unmarkedEncoding(bytes, sample);
  return encoding ? { encoding, bom: false } : undefined;
}

function unmarkedEncoding(bytes: Uint8Array, sample: Uint8Array): string | undefined {
  const controls = sample.reduce((count, byte) => count + Number(isBinaryControl(byte)), 0);
  if (controls > 0) {
    const wide = bytes.length % 2 === 0 ? guessUtf16(sample) : undefined;
    if (wide || sample.includes(0)) return wide;
  }
  if (isUtf8(bytes)) return "utf-8";
  if (controls > sample.length / 50) return undefined;
  return isDamagedUtf8(bytes) ? "utf-8" : guessEncoding(bytes);
}

/** All but bell, backspace, white space, the DOS end-of-file mark and escape, which logs and old text do hold. */
function isBinaryControl(byte: number): boolean {
  return byte < 0x20 && !(byte >= 0x07 && byte <= 0x0d) && byte !== 0x1a && byte !== 0x1b;
}

/** UTF-8 with a few stray bytes, or cut short. Reading it as a legacy encoding would garble every other character. */
function isDamagedUtf8(bytes: Uint8Array): boolean {
  const text = bufferOf(bytes).toString("utf8", 0, 1024 * 1024);
  let [sound, broken] = [0, 0];
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code === 0xfffd) broken++;
    else if (code > 0x7f) sound++;
  }
  return sound >= 4 && sound >= broken * 4;
}
