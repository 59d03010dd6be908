import { expect, onTestFinished, test } from "vitest";
import { createRuntime, defineTool } from "../../src/index.ts";
import { append, harness } from "../support/harness.ts";

test("a rollback does not take what an interrupted tool wrote to its declared path for someone else's edit", async () => {
  const stamp = defineTool({
    name: "stamp",
    description: "Stamps.",
    risk: "write",
    inputSchema: {},
    effects: () => [{ kind: "write", path: "a" }],
    execute: () => h.put("a", "stamped\n"),
  });
  const h = await harness([[append("a", "more\n"), { call: "stamp", args: {} }]], {
    tools: [stamp],
    files: { a: "old\n" },
  });
  const appendUntilStamped: typeof h.store.append = (...args) =>
    h.read("a") === "stamped\n" ? Promise.reject(new Error("Killed.")) : h.store.append(...args);
  const dying = createRuntime({ ...h.options, store: { ...h.store, append: appendUntilStamped } });
  onTestFinished(() => dying.close());
  await dying.run("Stamp it.", { session: "s" }).result.catch(() => {});
  expect(h.read("a")).toBe("stamped\n");

  expect((await h.runtime.rollback("s")).conflicts).toEqual([]);
  expect(h.read("a")).toBe("old\n");
});
