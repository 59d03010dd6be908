import { expect, onTestFinished, test, vi } from "vitest";
import { Leases } from "../../src/store/leases.ts";
import { write } from "../support/harness.ts";
import { collect, eventually, gate, serverHarness, untilItStops } from "./support.ts";

test("of many runs that wait for the day's budget only one keeps asking, and a cancel leaves the queue at once", async () => {
  const h = await serverHarness(() => "Done.", { settings: { budgets: { day: { tokens: 100_000_000 } } } });
  const other = { tenant: "acme", session: "other" };
  await h.store.createSession(other, null, Date.now());
  const lease = await h.store.acquire(other);
  await h.store.lockWorkspace(lease, "spend:acme");
  // Each refused request for the lock looks at the asker's lease and then at the holder's.
  const looks = vi.spyOn(Leases.prototype, "lockHeld");
  const refusals = vi.spyOn(Leases.prototype, "isLive");
  onTestFinished(() => void vi.restoreAllMocks());
  const runs = await Promise.all(Array.from({ length: 8 }, () => h.admin.start({ prompt: "Go.", workspace: null })));
  await eventually(() => expect(refusals.mock.calls.length).toBeGreaterThan(20));
  const asker = await vi.waitUntil(() => {
    const askers = new Set(looks.mock.calls.slice(-8).map(([, { session }]) => session));
    return askers.size === 1 && [...askers][0];
  }, 30_000);

  const queued = runs.find(({ session }) => session !== asker);
  await h.admin.cancel(queued.session);
  expect((await untilItStops(h.admin, queued)).status).toBe("cancelled");
  await h.store.release(lease);
  for (const run of runs) if (run !== queued) expect((await untilItStops(h.admin, run)).status).toBe("done");
});

test("a reader who joins a run late gets the events that its only reader had been sent and let go of", async () => {
  const hold = gate();
  const h = await serverHarness([[write("a.md", "one\n"), "Half way.\n", hold, write("b.md", "two\n"), "Done."]]);
  const run = await h.admin.start({ prompt: "Go." });
  const first = [];
  let second: Promise<unknown[]> | undefined;
  for await (const event of h.admin.events(run)) {
    first.push(event);
    if (event.type !== "text" || second) continue;
    const late = h.admin.events(run)[Symbol.asyncIterator]();
    const { value } = await late.next();
    second = collect({ [Symbol.asyncIterator]: () => late }).then((rest) => [value, ...rest]);
    hold.open();
  }
  const recorded = (events) => events.filter(({ type }) => type !== "live" && type !== "text").map(({ type }) => type);
  expect(recorded(await second)).toEqual(recorded(first));
  expect(recorded(first).filter((type) => type === "call.settled")).toHaveLength(2);
});
