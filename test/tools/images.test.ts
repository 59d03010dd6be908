import { expect, test } from "vitest";
import { harness } from "../support/harness.ts";
import { toolsOn } from "./driver.ts";

const IMAGES = {
  png: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  gif: "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7",
  webp: "UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==",
  jpeg: Buffer.from("ffd8ffe000040000ffc0000b080001000101011100ffda0008010100003f0000ffd9", "hex").toString("base64"),
};
const bytesOf = (data: string) => Buffer.from(data, "base64");

test.each(Object.entries(IMAGES))(
  "a %s is known by its content, and refused if it is cut short",
  async (kind, data) => {
    const tools = toolsOn({
      "a.txt": bytesOf(data),
      cut: bytesOf(data).subarray(0, -9),
      head: bytesOf(data).subarray(0, 14),
    });
    expect((await tools.call("read_file", { path: "a.txt" })).images).toMatchObject([
      { mediaType: `image/${kind}`, data },
    ]);
    for (const path of ["cut", "head"])
      expect(await tools.outcome("read_file", { path })).toMatch(/^failed: .* is damaged or cut short/);
  },
);

test("an image over the limit says so, and text is text whatever its name", async () => {
  const tools = toolsOn({
    big: Buffer.concat([bytesOf(IMAGES.png), Buffer.alloc(4e6)]),
    "a.png": "GIF89a is a format",
  });
  expect(await tools.outcome("read_file", { path: "big" })).toBe(
    "failed: big (4.00 MB) is over the limit of 3.75 MB for an image. Read a copy that is scaled down.",
  );
  expect(await tools.output("read_file", { path: "a.png" })).toBe("1|GIF89a is a format");
});

test.each(["chat", "anthropic", "responses", "gemini"] as const)("the image reaches a %s model", async (format) => {
  const read = { call: "read_file", args: { path: "a.png" } };
  const h = await harness([[read], "Done."], { format, files: { "a.png": bytesOf(IMAGES.png) } });
  await h.run();
  expect(h.provider.requests[1].images).toMatchObject([{ mediaType: "image/png", data: IMAGES.png }]);
});
