import { expect, test } from "vitest";
import { NOTE, obedient } from "../support/obedient.ts";
import { noTmux, terminal } from "./tmux.ts";

test.skipIf(noTmux)(
  "after /model picks one that hides text between calls, none is lost and its note shows",
  async () => {
    const t = await terminal((request, index) => (index === 0 ? "Hello." : obedient(request)), {
      files: { "seed.md": "the seed" },
    });
    await t.send(`legato ${t.model} --mode edit`);
    await t.idle();
    await t.send("Hi");
    await t.idle("Hello");
    await t.send("/model compatible/claude-sonnet-5-5");
    await t.idle("now compatible/claude");
    await t.send("Write it");
    expect(await t.idle("I wrote a.md")).toContain(NOTE);
    expect(t.read("a.md")).toBe("A\n");
  },
);
