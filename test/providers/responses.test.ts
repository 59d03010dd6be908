import { expect, test } from "vitest";
import { ask, call, hear, round, scripted, sse, user } from "./harness.ts";

const added = (output_index: number, item: object) => ({ type: "response.output_item.added", output_index, item });
const done = (output_index: number, item: object) => ({ type: "response.output_item.done", output_index, item });
const delta = (kind: string, output_index: number, delta: string) => ({
  type: `response.${kind}.delta`,
  output_index,
  delta,
});
const fn = (call_id: string, text = "", status = "completed") => ({
  type: "function_call",
  call_id,
  name: "write",
  arguments: text,
  status,
});
const completed = { type: "response.completed", response: {} };
const incomplete = (reason: string) => ({ type: "response.incomplete", response: { incomplete_details: { reason } } });

async function decode(...events: object[]) {
  return hear((await scripted([sse(...events)])).model("responses"));
}

async function sendBack(parts) {
  const provider = await scripted(["Fine"]);
  const heard = await hear(provider.model("responses"), ask([user("Go"), ...round(parts, "More")]));
  expect(heard.failure).toBeUndefined();
  return provider.requests[0].body.input.slice(1, -1);
}

test("an incomplete call is never whole, even if its arguments parse", async () => {
  const heard = await decode(added(0, fn("a")), done(0, fn("a", "{}", "incomplete")), incomplete("max_output_tokens"));
  expect(heard).toMatchObject({ parts: [], unfinished: [{ id: "a" }], last: { reason: "length" } });
});

test("interleaved calls come whole and in order, and a repeated done counts once", async () => {
  const heard = await decode(
    added(0, fn("a")),
    added(1, fn("b")),
    delta("function_call_arguments", 1, '{"b":'),
    delta("function_call_arguments", 0, '{"a":'),
    done(1, fn("b", '{"b":2}')),
    done(0, fn("a", '{"a":1}')),
    done(0, fn("a", '{"a":1}')),
    completed,
  );
  expect(heard.parts).toEqual([call("a", "write", '{"a":1}'), call("b", "write", '{"b":2}')]);
});

test("final arguments that contradict their deltas interrupt the response", async () => {
  const heard = await decode(added(0, fn("a")), delta("function_call_arguments", 0, '{"a":1}'), done(0, fn("a", "{}")));
  expect(heard).toMatchObject({ parts: [], failure: expect.stringContaining("changed the arguments") });
});

test("a message that was cut keeps its phase", async () => {
  const { parts } = await decode(
    added(0, { type: "message", id: "m", phase: "commentary" }),
    delta("output_text", 0, "Hal"),
  );
  expect(await sendBack(parts)).toMatchObject([{ phase: "commentary", content: [{ text: "Hal" }] }]);
});

test("reasoning with no encrypted content stays behind, and so does the id of what it led to", async () => {
  const { parts } = await decode(
    done(0, { type: "reasoning", id: "rs", summary: [] }),
    done(1, { ...fn("a", "{}"), id: "fc" }),
    completed,
  );
  expect((await sendBack(parts))[0]).toEqual({ type: "function_call", call_id: "a", name: "write", arguments: "{}" });
});

test("a refusal's words are the stop's detail", async () => {
  const heard = await decode(done(0, { type: "message", content: [{ type: "refusal", refusal: "No." }] }), completed);
  expect(heard.last).toMatchObject({ reason: "refusal", detail: "No." });
});

test.each([
  ["steered", "paused"],
  ["reasoning_deadline_exceeded", "length"],
  ["reasoning_deadline_exceeded", "length"],
])("%s stops as %s", async (raw, reason) => {
  expect((await decode(incomplete(raw))).last).toEqual({ type: "stop", raw, reason });
});

test("a whole response as one JSON value is understood", async () => {
  const output = [{ type: "message", content: [{ type: "output_text", text: "Hi" }] }, fn("a", "{}")];
  const provider = await scripted([{ status: 200, body: { status: "completed", error: null, output } }]);
  expect((await hear(provider.model("responses"))).parts).toEqual([
    { type: "text", text: "Hi" },
    call("a", "write", "{}"),
  ]);
});

test("stores nothing, and stops asking for summaries once they are refused", async () => {
  const message = "Your organization must be verified to generate reasoning summaries.";
  const provider = await scripted([{ status: 400, body: { error: { message } } }, "Hi"]);
  expect((await hear(provider.model("responses"))).failure).toBeUndefined();
  expect(provider.requests.map(({ body }) => [body.store, body.reasoning])).toEqual([
    [false, { summary: "auto" }],
    [false, undefined],
  ]);
});
