import { type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { isIP, type Socket } from "node:net";
import { pipeline, type Readable } from "node:stream";
import { connect as connectTls } from "node:tls";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { ToolError } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import { fetchWords } from "../../core/wording/web.ts";
import { connectionFailure, type DialOptions, dial } from "../../workspace/network/dial.ts";
import { hostHeader } from "../../workspace/network/host.ts";
import type { Address } from "./url.ts";

const REDIRECTS = [301, 302, 303, 307, 308];

export interface WebRequest extends Address {
  headers: Record<string, string>;
  /** Makes it a POST. */
  body?: string;
}

export interface WebResponse {
  status: number;
  headers: IncomingHttpHeaders;
  /** Where a redirect leads, as the server wrote it. Its body is not read. */
  location?: string;
  /** Decompressed, and at most `maxBytes` long. */
  bytes: Buffer;
  cut: boolean;
}

export type RequestOptions = Omit<DialOptions, "protocol"> & { maxBytes: number };

/** One request on a connection of its own. It follows no redirect, and rejects with nothing but ToolErrors. */
export async function send(asked: WebRequest, options: RequestOptions): Promise<WebResponse> {
  const socket = await dial(asked.endpoint, { ...options, protocol: asked.url.protocol });
  try {
    const message = await responseOn(socket, asked, options.signal);
    const { statusCode: status = 0, headers } = message;
    if (REDIRECTS.includes(status) && headers.location) {
      // Node reads headers as Latin-1, and servers write them as UTF-8.
      const location = Buffer.from(headers.location, "latin1").toString();
      return { status, headers, location, bytes: Buffer.alloc(0), cut: false };
    }
    return { status, headers, ...(await firstBytes(decompressed(message), options.maxBytes)) };
  } catch (error) {
    throw error instanceof ToolError ? error : connectionFailure(asked.endpoint, error);
  } finally {
    socket.destroy();
  }
}

function responseOn(socket: Socket, { url, endpoint, headers, body }: WebRequest, signal: AbortSignal) {
  const { host } = endpoint;
  return new Promise<IncomingMessage>((resolve, reject) => {
    request({
      method: body === undefined ? "GET" : "POST",
      path: `${url.pathname}${url.search}`,
      headers: {
        Host: hostHeader(endpoint, url.protocol),
        "User-Agent": "Legato",
        "Accept-Encoding": "gzip, br",
        ...headers,
      },
      // The certificate must be for the name, although the connection was made to an address.
      createConnection: () =>
        url.protocol === "https:" ? connectTls({ socket, host, servername: isIP(host) ? "" : host }) : socket,
      signal,
    })
      .on("response", resolve)
      .on("error", reject)
      .on("close", () => reject(new Error("socket hang up")))
      .end(body);
  });
}

function decompressed(message: IncomingMessage): Readable {
  const coding = message.headers["content-encoding"]?.trim().toLowerCase() || "identity";
  const isEmpty = message.statusCode === 204 || message.headers["content-length"] === "0";
  if (coding === "identity" || isEmpty) return message;
  if (!["gzip", "x-gzip", "deflate", "br"].includes(coding)) {
    throw new ToolError(fetchWords.unknownCompression(oneLine(coding, 40)));
  }
  // The reader of the last stream hears of any error.
  return pipeline(message, coding === "br" ? createBrotliDecompress() : createUnzip(), () => {});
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
