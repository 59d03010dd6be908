import { expect, test } from "vitest";
import { harness, write } from "../support/harness.ts";

test("nobody is asked about a call that was written blind, since it will never run", async () => {
  const reply = write("a", "1\n", ' act:await="true"') + write("b", "2\n") + write("c", "3\n");
  const h = await harness([reply], { policy: { mode: "ask", approvals: "park" } });
  expect(await h.run()).toMatchObject({ status: "needs-approval", waiting: ["c1"] });
  expect((await h.runtime.approvals.list()).map(({ call }) => call)).toEqual(["c1"]);
});
