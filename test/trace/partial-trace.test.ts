import { expect, onTestFinished, test } from "vitest";
import { Authors } from "../../src/blame/authors.ts";
import { LegatoError } from "../../src/core/errors.ts";
import { type Store, sqliteStore } from "../../src/index.ts";
import { simulate } from "../../src/testing/index.ts";

const SEEDS = 15;

test("an author found from a session's outline is the one that all its records give, after crashes too", async () => {
  const store = sqliteStore(":memory:");
  onTestFinished(() => store.close());
  const outlineOnly: Store = { ...store, read: () => Promise.reject(new Error("The whole session was read.")) };
  const wholeOnly: Store = { ...store, excerpt: () => Promise.reject(new LegatoError("store-damaged", "Damaged.")) };
  let compared = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { key } = await simulate(seed, { store, replay: false });
    const sessions = await store.listSessions(key);
    const [quick, thorough] = [new Authors(outlineOnly, sessions), new Authors(wholeOnly, sessions)];
    for (const { type, seq, time, facts } of await store.read(key)) {
      const change = type === "call.started" ? facts.plan?.changes[0] : type === "call.settled" && facts.changes?.[0];
      if (!change) continue;
      const observed = type === "call.settled";
      const revision = { session: key.session, seq, at: time, change, call: facts.call, observed };
      const author = await thorough.of(revision, true);
      expect(await quick.of(revision, true), `seed ${seed}, record ${seq}`).toEqual(author);
      if (author) compared++;
    }
  }
  expect(compared).toBeGreaterThan(SEEDS);
});
