import { expect, it, onTestFinished, vi } from "vitest";
import { releasedProse } from "../../src/core/conversation/prose.ts";
import { CLASSES } from "../../src/core/journal/checkpoint.ts";
import { eventOf } from "../../src/core/journal/events.ts";
import { foldRecords, Journal } from "../../src/core/journal/journal.ts";
import { decodeGraph, encodeGraph } from "../../src/core/journal/object-graph.ts";
import type { JournalRecord } from "../../src/core/journal/records.ts";
import { SessionState } from "../../src/core/journal/state.ts";
import type { Store, StoredRecord } from "../../src/core/store.ts";
import { bugFix } from "../../src/testing/simulator/bug-fix/workload.ts";
import { memoryStore } from "../../src/testing/simulator/memory-store.ts";
import { modelRuns } from "../../src/testing/simulator/user.ts";
import { World } from "../../src/testing/simulator/world.ts";
import { EventReader } from "../../src/trace/event-reader.ts";

const SEEDS = Number(process.env.LEGATO_TEST_CHECKPOINT_SEEDS ?? 30);
const copyOf = (state: object) => decodeGraph(encodeGraph(state, CLASSES), CLASSES) as Promise<SessionState>;

/** What a reader is sent, by a fold of the whole session. */
function wholeEvents(session: string, records: (JournalRecord & StoredRecord)[]) {
  const state = new SessionState();
  return records.map((record) => {
    const { run: before } = state.conversation;
    const isDue = ["round.started", "run.parked", "run.ended"].includes(record.type) && !before?.end;
    const round = isDue ? before?.rounds.at(-1) : undefined;
    const prose = round ? releasedProse(round) : "";
    state.fold(record, record.time);
    const intentOf = (call: string) => state.calls.get(call).intent;
    return { prose, event: eventOf(record, { session, run: state.conversation.run, intentOf }) };
  });
}

it("gives what the whole fold gives from a checkpoint and its tail, from a writer's own state, and run by run", async () => {
  const writers: { seq: number; state: Promise<SessionState> }[] = [];
  const closing = vi.spyOn(Journal.prototype, "close").mockImplementation(async function (this: Journal) {
    const { seq, recordedSeq } = this as unknown as Record<"seq" | "recordedSeq", number>;
    if (seq === recordedSeq)
      writers.push({ seq, state: decodeGraph([...encodeGraph(this.state, CLASSES)], CLASSES) as never });
  });
  onTestFinished(() => closing.mockRestore());

  let compared = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const store = memoryStore() as Store;
    const key = { tenant: "default", session: "simulated" };
    await (seed % 5 ? modelRuns : bugFix).play(new World(seed, store), key, []);
    const records = await store.read(key);
    const whole = foldRecords(await store.read(key));
    for (const share of [0.2, 0.5, 0.8]) {
      const cut = Math.floor(records.length * share);
      const state = await copyOf(foldRecords(records.slice(0, cut)));
      for (const record of await store.read(key, cut)) state.fold(record as JournalRecord, record.time);
      expect(state, `seed ${seed}, from record ${cut}`).toEqual(whole);
    }
    const scan = async ({ types, throughSeq, latest }) =>
      records.filter(({ type, seq }) => types.includes(type) && seq <= throughSeq).slice(latest ? -1 : 0);
    const reader = new EventReader({ ...store, scan, readBlob: async () => undefined }, key);
    const events = [];
    for (const record of await store.read(key)) events.push(await reader.read(record));
    expect(events, `seed ${seed}`).toEqual(wholeEvents(key.session, records));
    for (const { seq, state } of writers.splice(0)) {
      expect(await state, `seed ${seed}, the writer at ${seq}`).toEqual(foldRecords(records.slice(0, seq)));
      compared++;
    }
  }
  expect(compared).toBeGreaterThan(SEEDS);
}, 600_000);

it("copies shared objects, cycles, odd values and users' keys, and refuses what it cannot copy", async () => {
  const args = JSON.parse('{"__proto__":{"a":1},"text":"\\ud800\\n"}');
  const graph = {
    one: args,
    lists: { deep: { in: [args, undefined, Infinity] } },
    map: new Map(),
    set: new Set([args]),
  };
  graph.map.set("self", graph).set(["key"], undefined);
  const copy = (await copyOf(graph)) as unknown as typeof graph;
  expect(copy).toStrictEqual(graph);
  expect(Object.keys(copy.one)).toEqual(["__proto__", "text"]);
  expect([copy.lists.deep.in[0] === copy.one, copy.set.has(copy.one), copy.map.get("self") === copy]).not.toContain(
    false,
  );
  await expect(copyOf({ when: new Date() })).rejects.toThrow("A Date cannot be stored");
});
