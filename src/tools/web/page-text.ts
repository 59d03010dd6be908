import { decodeAs } from "../../workspace/codecs.ts";
import { decodeText, detectFormat } from "../../workspace/encoding.ts";

const BINARY_TYPES = /^(image\/(?!svg)|audio\/|video\/|font\/|application\/(pdf|zip|gzip|wasm)$)/;
const SNIFFED_BYTES = 2048;

export const mediaType = (contentType: string) => contentType.replace(/;.*/s, "").trim().toLowerCase();

/** A body as text, or undefined if it is binary. A BOM counts first, then the header, the page itself and a guess. */
export function decodePage(bytes: Buffer, contentType: string): { text: string; isHtml: boolean } | undefined {
  const type = mediaType(contentType);
  const start = bytes.toString("latin1", 0, SNIFFED_BYTES);
  if (BINARY_TYPES.test(type) || start.startsWith("%PDF-")) return undefined;

  const isHtml = type ? /^(text\/html|application\/xhtml\+xml)$/.test(type) : /<(!doctype )?html/i.test(start);
  const inHeader = /charset\s*=\s*["']?([\w.:-]+)/i.exec(contentType)?.[1];
  const inPage =
    /^<\?xml[^>]*encoding=["']([\w.:-]+)/.exec(start)?.[1] ??
    (isHtml ? /<meta[^>]*charset\s*=\s*["']?([\w.:-]+)/i.exec(start)?.[1] : undefined);
  // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
  const declared = decoderFor(inHeader) ?? decoderFor(inPage?.replace(/^utf-16.*/i, "utf-8"));
  const text = !declared || detectFormat(bytes.subarray(0, 4))?.bom ? decodeText(bytes)?.text : declared(bytes);
  return text === undefined || text.slice(0, SNIFFED_BYTES).includes("\0") ? undefined : { text, isHtml };
}

/** By the web's own labels, in which `latin1` and `gb2312` stand for their supersets. */
function decoderFor(label: string | undefined): ((bytes: Buffer) => string) | undefined {
  if (!label) return undefined;
  try {
    const decoder = new TextDecoder(label);
    // Some versions of Node decode this one as Latin-1, which loses the euro sign and curly quotes.
    return (bytes) => (decoder.encoding === "windows-1252" ? decodeAs(bytes, decoder.encoding) : decoder.decode(bytes));
  } catch {
    return undefined;
  }
}
