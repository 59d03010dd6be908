import { expect, it } from "vitest";
import { simulate } from "../../src/testing/index.ts";
import { readAbridged } from "../../src/trace/abridged.ts";
import { callsOf, traceOf } from "../../src/trace/index.ts";
import type { Trace } from "../../src/trace/model.ts";
import { onBothStores } from "../store/harness.ts";

const SEEDS = Number(process.env.SEEDS ?? 12);

/** All of a trace but the details of calls that were not asked for. */
function outlineOf(trace: Trace, wanted: string[]) {
  const brief = (key: string, value) =>
    key === "calls" && Array.isArray(value) && typeof value[0] === "object"
      ? value.map((call) =>
          wanted.includes(call.call) ? call : [call.call, call.outcome, call.settledAt, call.undone],
        )
      : value;
  return JSON.parse(JSON.stringify({ ...trace, seq: 0 }, brief));
}

onBothStores("an abridged reading", (fresh) => {
  it("gives the totals, causes, events and chosen calls of the whole journal, after crashes too", async () => {
    const database = await fresh();
    const store = database.open();
    let [leftOut, causes] = [0, 0];
    for (let seed = 1; seed <= (database.kind === "sqlite" ? SEEDS : 3); seed++) {
      const { key } = await simulate(seed, { store, replay: false });
      const info = await store.findSession(key);
      const whole = await traceOf(store, info);
      const wanted = ["c2"];
      const records = await readAbridged(store, info, () => wanted, 0);
      const abridged = await traceOf({ ...store, readPages: undefined, read: async () => records as never }, info);
      expect(outlineOf(abridged, wanted), `seed ${seed}`).toEqual(outlineOf(whole, wanted));
      leftOut += callsOf(abridged).filter(({ receivedAt }) => receivedAt === 0).length;
      causes += whole.runs.filter(({ cause }) => cause?.call).length;
    }
    expect(leftOut).toBeGreaterThan(0);
    if (database.kind === "sqlite") expect(causes).toBeGreaterThan(0);
  });
});
