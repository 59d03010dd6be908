import { expect, test } from "vitest";
import { publicSurface } from "./surface.ts";

const ADVICE = `The public surface has changed. Record that with
  npm run build && npx vitest run test/package/surface.test.ts --update
A program that follows the manual must keep working. Break one only where users gain, with the upgrade step in CHANGELOG.md`;

test("the public types, commands, flags and routes are those on record", async () => {
  await expect(publicSurface(), ADVICE).toMatchFileSnapshot("surface.txt");
});
