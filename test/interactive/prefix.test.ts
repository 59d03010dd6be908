import { describe, expect, test } from "vitest";
import { noTmux, terminal } from "./tmux.ts";

describe.skipIf(noTmux)("in a real terminal", () => {
  test("a prefix that is chosen from the menu spares the next command its question", async () => {
    const calls = ["a", "b"].map((word) => [{ call: "run_command", args: { command: `sh t.sh ${word}` } }]);
    const t = await terminal([...calls, "All done."], { files: { "t.sh": "touch $1" } });
    await t.send(`legato ${t.model} --sandbox none`);
    await t.idle();
    await t.send("Go");
    await t.see("4. Yes, and for this session allow commands that start with `sh t.sh`");
    await t.answer("4");
    await t.idle("All done");
    expect([t.has("a"), t.has("b")]).toEqual([true, true]);
  });
});
