import { Client } from "@modelcontextprotocol/client";
import manifest from "../../../../package.json" with { type: "json" };
import type { Environment } from "../../../core/environment.ts";
import { mcpCauses } from "../../../core/wording/mcp.ts";
import { NotSent } from "../failures.ts";
import { connectionFailureOf, HttpTransport } from "../http.ts";
import type { HttpServer } from "../servers.ts";
import { TokenMask } from "./mask.ts";
import type { Challenge } from "./record.ts";
import { CHANGE_TIMEOUT_MS } from "./storage.ts";

/** What a server asks of a stranger who wants to list its tools. Nothing if it asks for nothing. */
export async function challengeOf(server: HttpServer, env: Environment): Promise<Challenge | undefined> {
  let asked: Challenge | undefined;
  const transport = new HttpTransport({ ...server, oauth: true }, env, {
    mask: new TokenMask(),
    token: async () => undefined,
    renew: async () => undefined,
    settled: async () => {},
    async refusal(challenge) {
      asked = challenge;
      return new NotSent();
    },
  });
  const client = new Client({ name: "legato", version: manifest.version }, { versionNegotiation: { mode: "auto" } });
  try {
    await client.connect(transport, { timeout: CHANGE_TIMEOUT_MS });
    if (client.getServerCapabilities()?.tools) await client.listTools({}, { timeout: CHANGE_TIMEOUT_MS });
  } catch (error) {
    // After any other failure, the server's well-known documents may still say where to sign in.
    const code = connectionFailureOf(error);
    if (code) throw new Error(mcpCauses.unreachable(code));
  } finally {
    await transport.close();
  }
  return asked;
}
