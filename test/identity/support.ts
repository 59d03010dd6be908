import { expect } from "vitest";
import { type ClientOptions, createClient, type RunRequest } from "../../src/client/index.ts";
import { untilItStops } from "../server/support.ts";

export const refused = (status: number, message = "") => ({
  name: "ApiError",
  status,
  message: expect.stringContaining(message),
});

export const call = (name: string, args = {}) => ({ call: name, args });

/** A client that can also start a run and follow it until it ends or parks. */
export function clientWith(options: ClientOptions) {
  const client = createClient(options);
  return {
    ...client,
    async run(request: Partial<RunRequest> = {}) {
      const started = await client.start({ prompt: "Do the task.", ...request });
      return { ...started, ...(await untilItStops(client, started)) };
    },
  };
}

/** The lines of an audit export that are records. */
export async function auditOf(auditor, query: object = {}) {
  const lines = (await (await auditor.exportAudit(query)).text()).trim().split("\n");
  return lines.map((line) => JSON.parse(line)).filter(({ kind }) => kind === "record");
}

/** A tool pack whose `refund` says whom it ran for, and how long the context's `plan` is. */
export const SHOP = `export default {
  name: "refund", description: "Refunds.", risk: "write", inputSchema: {},
  execute: (_, { principal, context }) => ["paid", principal.user, principal.roles.join("+"), context?.plan.length].join(" "),
};`;
