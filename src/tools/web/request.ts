import { pipeline, type Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { ToolError } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import { fetchWords } from "../../core/wording/web.ts";
import { type PinnedRequest, pinnedRequest } from "../../system/http/undici.ts";
import { connectionFailure, type DialOptions, dial } from "../../workspace/network/dial.ts";
import { hostHeader } from "../../workspace/network/host.ts";
import type { Address } from "./url.ts";

const REDIRECTS = [301, 302, 303, 307, 308];

export type WebRequest = Address & Omit<PinnedRequest, "signal">;

export interface WebResponse {
  status: number;
  headers: Record<string, string | undefined>;
  /** Where a redirect leads, as the server wrote it. Its body is not read. */
  location?: string;
  /** Decompressed, and at most `maxBytes` long. */
  bytes: Buffer;
  cut: boolean;
}

export type RequestOptions = Omit<DialOptions, "protocol"> & { maxBytes: number };

/** One request on a connection of its own. It follows no redirect, and rejects with nothing but ToolErrors. */
export async function send(
  { url, endpoint, headers: given, ...request }: WebRequest,
  options: RequestOptions,
): Promise<WebResponse> {
  const { signal, maxBytes } = options;
  const host = hostHeader(endpoint, url.protocol);
  const headers = { Host: host, "User-Agent": "Legato", "Accept-Encoding": "gzip, br", ...given };
  const open = () => dial(endpoint, { ...options, protocol: url.protocol });
  try {
    return await pinnedRequest(url, open, { ...request, headers, signal }, async (response) => {
      const status = response.statusCode;
      // Of a repeated header, the first counts.
      const headers = Object.fromEntries(
        Object.entries(response.headers).map(([name, value]) => [name, [value].flat()[0]]),
      );
      if (REDIRECTS.includes(status) && headers.location) {
        // Headers are read as Latin-1, and servers write them as UTF-8.
        const location = Buffer.from(headers.location, "latin1").toString();
        return { status, headers, location, bytes: Buffer.alloc(0), cut: false };
      }
      const isEmpty =
        request.method === "HEAD" || status === 204 || status === 304 || headers["content-length"] === "0";
      const stream = isEmpty ? response.body : decompressed(response.body, headers["content-encoding"]);
      return { status, headers, ...(await firstBytes(stream, maxBytes)) };
    });
  } catch (error) {
    throw error instanceof ToolError ? error : connectionFailure(endpoint, error);
  }
}

function decompressed(body: Readable, contentEncoding: string | undefined): Readable {
  const coding = contentEncoding?.trim().toLowerCase() || "identity";
  if (coding === "identity") return body;
  if (!["gzip", "x-gzip", "deflate", "br"].includes(coding)) {
    throw new ToolError(fetchWords.unknownCompression(oneLine(coding, 40)));
  }
  // The reader of the last stream hears of any error.
  return pipeline(body, coding === "br" ? createBrotliDecompress() : createUnzip(), () => {});
}

async function firstBytes(stream: Readable, most: number): Promise<{ bytes: Buffer; cut: boolean }> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > most) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, most)), cut: size > most };
}
