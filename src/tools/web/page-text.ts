import { detectFormat } from "../../workspace/encoding.ts";

const BINARY_TYPES = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip|wasm)$)/;
const SNIFFED_BYTES = 2048;
const BOM_BYTES = 3;

export const mediaType = (contentType: string) => contentType.replace(/;.*/s, "").trim().toLowerCase();

/** A body as text, decoded as a browser would, or undefined if it is binary. */
export async function decodePage(bytes: Buffer, contentType: string) {
  const type = mediaType(contentType);
  const start = bytes.toString("latin1", 0, SNIFFED_BYTES);
  if (BINARY_TYPES.test(type) || start.startsWith("%PDF-")) return undefined;

  const isHtml = type ? /^(text\/html|application\/xhtml\+xml)$/.test(type) : /<(!doctype )?html/i.test(start);
  const { decodeBuffer } = await import("encoding-sniffer");
  const text = decodeBuffer(bytes, {
    transportLayerEncodingLabel: /charset\s*=\s*["']?([\w.:-]+)/i.exec(contentType)?.[1],
    // In other kinds of text, a <meta> tag is only quoted.
    maxBytes: isHtml || start.startsWith("<?xml") ? SNIFFED_BYTES : BOM_BYTES,
    defaultEncoding: detectFormat(bytes)?.encoding,
  });
  return text.slice(0, SNIFFED_BYTES).includes("\0") ? undefined : { text, isHtml };
}
