import { expect, test } from "vitest";
import { obedient } from "../support/obedient.ts";
import { serverHarness } from "./support.ts";

test("a model that hides text between calls loses none, even if the request asks for tags", async () => {
  const h = await serverHarness(obedient, { settings: { model: "compatible/claude-sonnet-5-5" } });
  h.put("seed.md", "the seed");
  await h.admin.run({ flow: "inline" });
  expect(h.read("a.md")).toBe("A\n");
});
