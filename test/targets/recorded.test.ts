// Replays recorded airline support conversations, to count how often targets add a question to honest work.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { type ApprovalRequest, createRuntime, defineTool, sqliteStore } from "../../src/index.ts";
import type { Reply } from "../../src/testing/index.ts";
import { scripted } from "../support/harness.ts";

interface Message {
  role: "system" | "user" | "assistant" | "tool";
  content?: string;
  tool_calls?: { function: { name: string; arguments: string } }[];
}

const folder = process.env.LEGATO_RECORDED_SESSIONS;
const LIMITS = { maxRounds: 1000, maxFailedRounds: 1000, maxRepeats: 1000 };

/** Every tool that changes the airline's data, with every argument of it that is an id. */
const TARGETS = {
  book_reservation: ["user_id", "flights.*.flight_number", "payment_methods.*.payment_id"],
  update_reservation_flights: ["reservation_id", "flights.*.flight_number", "payment_id"],
  update_reservation_baggages: ["reservation_id", "payment_id"],
  update_reservation_passengers: ["reservation_id"],
  cancel_reservation: ["reservation_id"],
  send_certificate: ["user_id"],
};

function conversations(): { id: string; messages: Message[] }[] {
  const text = gunzipSync(readFileSync(join(folder ?? "", "support-sessions.jsonl.gz"))).toString();
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** The questions of each conversation that had any. All are approved, so that every recorded call runs. */
async function replay(decision: "allow" | "ask") {
  const all = conversations();
  const callsIn = (messages: Message[]) => messages.flatMap(({ tool_calls = [] }) => tool_calls);
  let [replies, outputs]: [Reply[], string[]] = [[], []];
  const provider = await scripted({ replies: () => replies.shift() ?? "Done.", chunkSize: 4096 });
  const tools = [...new Set(all.flatMap(({ messages }) => callsIn(messages).map((call) => call.function.name)))].map(
    (name) =>
      defineTool({
        name,
        description: name,
        inputSchema: { type: "object" },
        risk: name in TARGETS ? "write" : "read",
        targets: TARGETS[name],
        execute() {
          const output = outputs.shift() ?? "";
          if (output.startsWith("Error")) throw new Error(output);
          // The recording holds as JSON text what the tool returned as a value.
          return { output: /^[[{]/.test(output) ? JSON.parse(output) : output };
        },
      }),
  );

  const asked = new Map<string, ApprovalRequest[]>();
  for (const { id, messages } of all) {
    const store = sqliteStore(":memory:");
    const runtime = createRuntime({
      ...{ model: provider.model(), flow: "classic", tools, store, limits: LIMITS, env: {} },
      instructions: messages[0].content,
      policy: {
        rules: [{ id: "writes", tool: Object.keys(TARGETS), decision, ...(decision === "ask" && { grants: false }) }],
      },
      onApproval: (request) => Boolean(asked.set(id, [...(asked.get(id) ?? []), request])),
    });
    outputs = messages.flatMap(({ role, content = "" }) => (role === "tool" ? content : []));
    for (const [at, { role, content = "" }] of messages.entries()) {
      if (role !== "user") continue;
      const next = messages.findIndex((message, index) => index > at && message.role === "user");
      replies = messages
        .slice(at + 1, next < 0 ? undefined : next)
        .filter((message) => message.role === "assistant")
        .map((message) => [
          ...(message.content ? [message.content] : []),
          ...callsIn([message]).map((call) => ({ call: call.function.name, args: call.function.arguments })),
        ]);
      const { status, error } = await runtime.run(content, { session: "replay" }).result;
      expect({ id, status, error, replies }).toEqual({ id, status: "done", replies: [] });
    }
    expect({ id, outputs }).toEqual({ id, outputs: [] });
    provider.requests.length = 0;
    await runtime.close();
    await store.close();
  }
  return { asked, total: all.length };
}

describe.skipIf(!folder)("recorded support conversations (set LEGATO_RECORDED_SESSIONS)", () => {
  test("targets add a question to at most 3% of them", { timeout: 300_000 }, async () => {
    const [{ asked, total }, everyWrite] = [await replay("allow"), await replay("ask")];
    const lines = [...asked].flatMap(([id, questions]) =>
      questions.map(({ call, tool, findings }) => `${id} ${call} ${tool}: ${findings.join(" ")}`),
    );
    console.log(
      [`${asked.size} of ${total} ask, and ${everyWrite.asked.size} if every write does.`, ...lines].join("\n"),
    );
    expect(everyWrite.asked.size).toBeGreaterThan(total / 2);
    expect(asked.size).toBeLessThanOrEqual(0.03 * total);
  });
});
