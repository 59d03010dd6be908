import { describe, expect, test } from "vitest";
import { untilHangUp, write } from "../support/harness.ts";
import { noTmux, terminal } from "./tmux.ts";

describe.skipIf(noTmux)("what is typed in a real terminal", () => {
  test("ahead of a question of `legato run` does not answer it, with or without its Enter", async () => {
    let mayAsk = false;
    const t = await terminal([[{ until: () => mayAsk }, write("a.md", "a\n")], "Understood."]);
    await t.send(`legato run ${t.model} --mode ask Write`);
    await t.eventually(() => expect(t.provider.requests).toHaveLength(1));
    await t.type("y\ry");
    mayAsk = true;
    await t.see("Allow? [y/N]");
    await t.keys("Enter");
    await t.see(/exit \d/);
    expect([t.has("a.md"), t.provider.requests[1].text]).toEqual([false, expect.stringContaining("denied")]);
  });

  test("goes back into the box, with the reason, if it does not fit the model's window", async () => {
    const t = await terminal([["Starting.", untilHangUp]], { files: { "big.md": "word ".repeat(9000) } });
    await t.send(`legato ${t.model} --context-window 6000`);
    await t.idle();
    await t.send("Read @big.md now");
    await t.see(/Nothing\s+was\s+cut.*─\n› Read @big.md now/s);

    await t.keys("C-c");
    await t.send("Go");
    await t.see("Starting.");
    for (let pastes = 0; pastes < 3; pastes++) await t.paste("word ".repeat(3000));
    await t.send("the-end");
    await t.see(/Starting\..*Nothing\s+was\s+cut.*› \[paste #1 45007 chars\]/s);
    expect(t.provider.requests).toHaveLength(1);
  });
});
