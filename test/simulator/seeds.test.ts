import { beforeAll, describe, expect, test } from "vitest";
import { sqliteStore } from "../../src/store/index.ts";
import type { Simulation } from "../../src/testing/simulation.ts";
import { simulate } from "../../src/testing/simulator/simulate.ts";
import { THOROUGH } from "../support/thorough.ts";

const seeds = (count: number) => Array.from({ length: count }, (_unused, index) => index + 1);

const PLAYED = THOROUGH ? 600 : 300;

describe(`${PLAYED} seeds`, () => {
  const played: Simulation[] = [];
  beforeAll(async () => {
    for (const seed of seeds(PLAYED)) played.push(await simulate(seed));
  }, 300_000);

  test("pass every checker", () => {
    const failures = played.flatMap(({ seed, violations }) => violations.map((violation) => ({ seed, ...violation })));
    expect(failures).toEqual([]);
  });

  test("exercise every kind of call, failure and recovery", () => {
    const kinds = Object.keys(played[0]?.coverage ?? {});
    expect(kinds).toContain("crash in: rollback");
    expect(kinds.filter((kind) => played.every(({ coverage }) => coverage[kind] === 0))).toEqual([]);
  });

  test("give the same traces again, and a different one for each seed", async () => {
    const sample = played.slice(0, PLAYED / 10);
    for (const { seed, trace } of sample.toReversed())
      expect((await simulate(seed, { replay: false })).trace()).toEqual(trace());
    expect(new Set(sample.map(({ trace }) => trace().join("\n"))).size).toBe(sample.length);
  });

  test("give the same traces on SQLite, which keeps each session whole", async () => {
    const store = sqliteStore(":memory:");
    for (const { seed, trace } of played.slice(0, PLAYED / 10)) {
      const onSqlite = await simulate(seed, { store, replay: false });
      expect(onSqlite.trace()).toEqual(trace());
      const { records, problems } = await store.inspect(onSqlite.key);
      expect(problems).toEqual([]);
      expect(records.map(({ type }) => type)).toEqual(
        trace().flatMap((line) => /^ *\d+ ms p\d+ stores (\S+)/.exec(line)?.[1] ?? []),
      );
    }
    await store.close();
  });

  test("show no process doing anything once it has crashed", () => {
    let crashes = 0;
    for (const { trace } of played) {
      // A second session's lines start with its name, and its processes have the same numbers.
      const lines = trace().filter((line) => /^ *\d+ ms/.test(line));
      for (const [index, line] of lines.entries()) {
        const process = / (p\d+) CRASH/.exec(line)?.[1];
        if (!process) continue;
        crashes++;
        // A power cut is logged under the last process, but is not its doing.
        const later = lines.slice(index + 1).filter((other) => new RegExp(` ms ${process} (?!POWER-CUT)`).test(other));
        expect(later).toEqual([expect.stringContaining('ends: {"kind":"lost"}')]);
      }
    }
    expect(crashes).toBeGreaterThan(20);
  });
});

test("a seed that is not a whole number, or that the store already holds, is refused", async () => {
  await expect(simulate(1.5)).rejects.toMatchObject({ code: "usage" });
  const store = sqliteStore(":memory:");
  await simulate(1, { store });
  await expect(simulate(1, { store })).rejects.toThrow("already holds seed 1");
  await store.close();
});
