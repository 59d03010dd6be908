import { createRequire } from "node:module";
import { StringDecoder } from "node:string_decoder";

/** Most runs meet only UTF-8, and never pay for loading this. */
const iconv = () => createRequire(import.meta.url)("iconv-lite") as typeof import("iconv-lite");

export function bufferOf(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** None of these adds or removes a BOM. */
export function decodeAs(bytes: Uint8Array, encoding: string): string {
  const buffer = bufferOf(bytes);
  return encoding === "utf-8" ? buffer.toString() : iconv().decode(buffer, encoding, { stripBOM: false });
}

export function encodeAs(text: string, encoding: string): Buffer {
  return encoding === "utf-8" ? Buffer.from(text) : iconv().encode(text, encoding, { addBOM: false });
}

/** Decodes a file piece by piece, holding back a character that is split between two pieces. */
export function pieceDecoder(encoding: string): (bytes: Uint8Array) => string {
  const decoder = encoding === "utf-8" ? new StringDecoder() : iconv().getDecoder(encoding, { stripBOM: false });
  return (bytes) => decoder.write(bufferOf(bytes));
}
