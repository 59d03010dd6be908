import { expect, test } from "vitest";
import { publicSurface } from "./surface.ts";

const ADVICE = `The public surface has changed. Adding to it is fine: record that with
  npm run build && npx vitest run test/package/surface.test.ts --update
Removing, renaming or narrowing anything breaks the promise to users, whose code and scripts rely on it: put it back`;

test("the public types, commands, flags and routes are those on record", async () => {
  await expect(publicSurface(), ADVICE).toMatchFileSnapshot("surface.txt");
});
