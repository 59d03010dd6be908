import type { Readable, Writable } from "node:stream";
import {
  type JSONRPCMessage,
  ProtocolErrorCode,
  parseJSONRPCMessage,
  type Transport,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { isObject, parseJson } from "../core/json.ts";
import type { Gateway } from "./index.ts";

const LARGEST_MESSAGE_BYTES = 32 * 1024 * 1024;
const NEWLINE = 0x0a;

/** Resolves once the client has closed its end, or the signal has aborted. */
export async function serveOnStdio(gateway: Gateway, input: Readable, output: Writable, signal: AbortSignal) {
  const transport = new LineTransport(input, output);
  const served = serveStdio(({ era }) => gateway.announcingChanges(gateway.server(era)), { transport });
  await new Promise((resolve) => {
    input.once("end", resolve).once("error", resolve);
    output.once("error", resolve);
    signal.addEventListener("abort", resolve);
  });
  await served.close();
}

/** The SDK's own transport passes over a malformed line in silence, and hangs up on a long one. This one answers both. */
class LineTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: () => void;
  private pieces: Buffer[] = [];
  private bytes = 0;

  constructor(
    private readonly input: Readable,
    private readonly output: Writable,
  ) {}

  async start(): Promise<void> {
    this.input.on("data", this.read);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.output.write(`${JSON.stringify(message)}\n`);
  }

  async close(): Promise<void> {
    this.input.off("data", this.read).pause();
    this.onclose?.();
  }

  private readonly read = (chunk: Buffer): void => {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline;
      this.bytes += end - start;
      if (this.bytes <= LARGEST_MESSAGE_BYTES) this.pieces.push(chunk.subarray(start, end));
      if (newline >= 0) this.endLine();
      start = end + 1;
    }
  };

  private endLine(): void {
    const line = this.bytes > LARGEST_MESSAGE_BYTES ? undefined : Buffer.concat(this.pieces).toString().trim();
    [this.pieces, this.bytes] = [[], 0];
    if (line === undefined) this.refuse(ProtocolErrorCode.InvalidRequest, "A message may take up to 32 MB.");
    else if (line !== "") this.receive(parseJson(line));
  }

  private receive(value: unknown): void {
    let message: JSONRPCMessage;
    try {
      message = parseJSONRPCMessage(value);
    } catch {
      // An answer to a malformed answer could go back and forth for ever.
      const isAnswer = isObject(value) && ("result" in value || "error" in value);
      if (value === undefined) this.refuse(ProtocolErrorCode.ParseError, "The line is not JSON.");
      else if (!isAnswer)
        this.refuse(ProtocolErrorCode.InvalidRequest, "It is not one JSON-RPC 2.0 request.", Object(value).id);
      return;
    }
    this.onmessage?.(message);
  }

  private refuse(code: number, message: string, id?: unknown): void {
    const known = typeof id === "string" || typeof id === "number";
    void this.send({ jsonrpc: "2.0", id: known ? id : null, error: { code, message } } as JSONRPCMessage);
  }
}
