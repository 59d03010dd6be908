import { expect, it, onTestFinished, vi } from "vitest";
import { ChainCheck } from "../../src/store/chain.ts";
import { eventually, serverHarness } from "./support.ts";

const RUNS = 12;
const READERS = 30;
/** Longer than a piece of prose, and than a piece of the stream. */
const STORY = "Once 😀 upon a time.\n\n".repeat(1500).trim();

it("reads a session once for all its readers, and only the run that a reader starts in", async () => {
  const hold = { isOpen: true, until: () => hold.isOpen };
  const server = await serverHarness(() => [hold, STORY], { provider: { chunkSize: 20_000, countTokens: () => 1 } });
  const { admin, url } = server;
  const { session } = await admin.run();
  for (let run = 2; run < RUNS; run++) await admin.run({ session });

  let read = 0;
  // The node has a copy of the store's methods, so the count is taken below them.
  const { add } = ChainCheck.prototype;
  const counting = vi.spyOn(ChainCheck.prototype, "add").mockImplementation(function (this: never, row) {
    if (row.type === "round.ended") read++;
    return add.call(this, row);
  });
  onTestFinished(() => counting.mockRestore());

  async function open(after: string) {
    const headers = { authorization: `Bearer ${admin.key}` };
    return fetch(`${url}/v1/sessions/${session}/events?after=${after}`, { headers });
  }
  const eventsOf = async (response: Response) =>
    [...(await response.text()).matchAll(/^id: (.*)\ndata: (.*)$/gm)].map(([, id, data]) => ({
      id,
      ...JSON.parse(data),
    }));
  const proseOf = (events) => events.map(({ type, text }) => (type === "text" ? text : "")).join("");

  hold.isOpen = false;
  const { after } = await admin.start({ prompt: "Again.", session });
  await eventually(() => expect(server.provider.requests).toHaveLength(RUNS));
  read = 0;
  const latest = await Promise.all(Array.from({ length: READERS }, () => open(after)));
  const fromStart = await Promise.all(Array.from({ length: READERS }, () => open("0")));
  hold.isOpen = true;
  for (const events of await Promise.all(latest.map(eventsOf))) expect(proseOf(events)).toBe(STORY);
  const all = await Promise.all(fromStart.map(eventsOf));
  for (const events of all) expect(proseOf(events)).toBe(STORY.repeat(RUNS));
  expect(read).toBeLessThan(4 * RUNS);

  const [events = []] = all;
  const cut = events.findLastIndex(({ type }) => type === "run.started") + 2;
  read = 0;
  expect(proseOf(await eventsOf(await open(events[cut].id)))).toBe(proseOf(events.slice(cut + 1)));
  expect(read).toBe(1);
});
