import { describe, expect, test } from "vitest";
import { longestSide } from "../../src/core/image-size.ts";
import { createRuntime, defineTool } from "../../src/index.ts";
import { recorder } from "../replay/support.ts";
import { finished, scripted } from "../support/harness.ts";
import { ROUTES } from "./ai-sdk-models.ts";

/** Only the header, which is all that Legato and the scripted provider read. */
function png(width: number, height: number): Buffer {
  const bytes = Buffer.from("89504e470d0a1a0a0000000d4948445200000000000000000802000000", "hex");
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(height, 20);
  return bytes;
}

const read = (path: string) => ({ call: "read_file", args: { path } });
const screenshot = defineTool({
  name: "screenshot",
  description: "Takes a screenshot.",
  inputSchema: { type: "object" },
  risk: "read",
  execute: async ({ height }) => ({
    output: "Taken.",
    images: [{ mediaType: "image/png", data: png(1280, height).toString("base64") }],
  }),
});
const shoot = (height: number) => ({ call: "screenshot", args: { height } });
const refusal = (message: string, status = 400) => ({ status, body: { error: { message } } });
const heights = ({ images }) => images.map(({ data }) => Buffer.from(data, "base64").readUInt32BE(20));
const noticesOf = ({ events }) => events.flatMap((event) => (event.kind === "withheld" ? event.message : []));
const attached = (...sizes: number[]) => ({
  attachments: sizes.map((size) => ({ name: "a.png", bytes: png(10, size) })),
});

/** Unlike the harness's own `run`, this allows for refused requests. */
async function session(replies, setup = {}) {
  const h = await recorder(replies, setup);
  const run = (prompt: string, options = {}) => finished(h.runtime.run(prompt, { session: "s", ...options }));
  return { ...h, run, requests: h.provider.requests };
}

describe.each(ROUTES)("through %s", (_, modelOf) => {
  test("a text-only model goes on without an image, in this run and the next", async () => {
    const provider = await scripted({ replies: [[shoot(900)], "I cannot see it.", "Fine."], textOnly: true });
    const h = await session([], { model: modelOf(provider), tools: [screenshot] });
    const first = await h.run("Look.");
    expect(first.status).toBe("done");
    expect(noticesOf(first)).toEqual([expect.stringMatching(/without 1 image.*image_url/)]);
    expect(provider.requests[2].raw).toContain("You cannot see it");
    expect((await h.run("Go on.")).status).toBe("done");
    expect(provider.requests.map(({ images }) => images.length)).toEqual([0, 1, 0, 0]);
    await h.expectToReplay("s");
  });

  test("reasoning that the provider disowns is left out", async () => {
    const replies = [
      [{ reasoning: "Hmm, well." }, read("a.md")],
      refusal("Invalid `signature` in `thinking` block"),
      "Done.",
    ];
    const provider = await scripted({ replies });
    const h = await session([], { model: modelOf(provider), files: { "a.md": "the text" } });
    const run = await h.run("Read.");
    expect([run.status, noticesOf(run).length]).toEqual(["done", 1]);
    expect(provider.requests.map(({ raw }) => raw.includes("Hmm, well."))).toEqual([false, true, false]);
    expect(provider.requests[2].raw).toContain("the text");
    await h.expectToReplay("s");
  });

  test("a prompt that is blocked outright is left out of the next run", async () => {
    const provider = await scripted({
      replies: ({ raw }) => (raw.includes("BLOCKED") ? { pieces: [], stop: "refusal" } : "Hi."),
    });
    const h = await session([], { model: modelOf(provider) });
    expect((await h.run("Say BLOCKED.")).status).toBe("failed");
    expect((await h.run("Say hello.")).status).toBe("done");
    expect(provider.requests).toHaveLength(2);
    await h.expectToReplay("s");
  });
});

describe("images", () => {
  test("only the one that is too tall is left out, and signed reasoning stays", async () => {
    const replies = [[{ reasoning: "Hmm, well." }, shoot(9000), shoot(900)], "Done."];
    const h = await session(replies, { format: "anthropic", tools: [screenshot] });
    expect((await h.run("Look.")).status).toBe("done");
    expect(h.requests.map(heights)).toEqual([[], [9000, 900], [900]]);
    expect(h.requests[2].raw).toContain("Hmm, well.");
  });

  test.each([
    ["the large one", [...Array(24).fill(100), 3000], Array(24).fill(100)],
    ["the oldest", [2999, ...Array(20).fill(3000)], Array(20).fill(3000)],
  ])("past twenty, the fewest are left out: %s", async (_, sizes, kept) => {
    const h = await session([[{ reasoning: "Hmm." }, "Seen."], "Done."], { format: "anthropic" });
    await h.run("Look.", attached(...sizes.slice(0, 15)));
    expect((await h.run("And these.", attached(...sizes.slice(15)))).status).toBe("done");
    expect(h.requests.slice(1).map(heights)).toEqual([sizes, kept]);
    await h.expectToReplay("s");
  });

  test.each([
    [refusal("No endpoints found that support image input", 404), []],
    [refusal("image input is not supported - hint: you may need to provide the mmproj", 500), []],
    [refusal("API 调用参数有误"), []],
    [refusal("At most 1 image(s) may be provided in one request."), [2]],
    [refusal("Request exceeds the maximum size", 413), [2]],
    [[{ error: "No.", code: "invalid_image" }], []],
  ])("%j is met by sending %j", async (reply, kept) => {
    const h = await session([reply, "Done."], { format: "responses" });
    expect((await h.run("Look.", attached(1, 2))).status).toBe("done");
    expect(h.requests.map(heights)).toEqual([[1, 2], kept]);
  });

  test("one comes back if leaving it out did not help", async () => {
    const h = await session([refusal("Bad temperature."), refusal("Bad temperature."), "Done."]);
    expect((await h.run("Look.", attached(1))).error?.message).toContain("Bad temperature");
    expect((await finished(h.runtime.resume("s"))).status).toBe("done");
    expect(h.requests.map(heights)).toEqual([[1], [], [1]]);
    await h.expectToReplay("s");
  });

  test("one stays out after a resume by another runtime, and is shown to another model", async () => {
    const h = await session([refusal("Could not process image"), { status: 401 }, "Done.", "Seen."]);
    await h.run("Look.", attached(1));
    for (const [format, start] of [
      ["chat", (runtime) => runtime.resume("s")],
      ["gemini", (runtime) => runtime.run("And you?", { session: "s" })],
    ]) {
      const runtime = createRuntime({ ...h.options, model: h.provider.model(format) });
      expect((await finished(start(runtime))).status).toBe("done");
      await runtime.close();
    }
    expect(h.requests.map(heights)).toEqual([[1], [], [], [1]]);
    await h.expectToReplay("s");
  });

  test.each([
    ["image/gif", "474946383961 0005 2823", 9000],
    ["image/jpeg", "ffd8 ffe1 0004 ffc0 ffc4 0002 ffc2 0011 08 2328 0500", 9000],
    ["image/webp", "52494646 00000000 57454250 56503858 0a000000 00000000 ff0400 272300", 9000],
    ["image/webp", "52494646 00000000 57454250 5650384c 00000000 2f ffc4c908", 9000],
    ["image/webp", "52494646 00000000 57454250 56503820 00000000 000000 9d012a 0005 2823", 9000],
    ["image/jpeg", "ffd8 ffe1 0000", 0],
  ] as const)("the header of %s %s gives a longest side of %i", (mediaType, hex, side) => {
    const data = Buffer.from(hex.replaceAll(" ", ""), "hex").toString("base64");
    expect(longestSide({ type: "image", mediaType, data })).toBe(side);
  });
});

describe("text", () => {
  const filtering = (message: string, first) => (request, index: number) =>
    request.raw.includes("FORBIDDEN") ? refusal(message) : index === 0 ? first : "Done.";
  const files = { "a.md": "FORBIDDEN" };

  test.each([
    ["inline", [read("a.md")]],
    ["text", '<act:read_file path="a.md"/>\n'],
  ])("in the %s flow, a filtered output ends the run, and a resume goes on without it", async (flow, first) => {
    const h = await session(filtering("Input data may contain inappropriate content.", first), { files, flow });
    expect((await h.run("Read my notes.")).error?.message).toContain("goes on without");
    expect(h.requests).toHaveLength(2);
    const resumed = await finished(h.runtime.resume("s"));
    expect([resumed.status, noticesOf(resumed).length]).toEqual(["done", 1]);
    expect(h.requests[2].raw).toMatch(/Read my notes.*Left out/);
    await h.expectToReplay("s");
  });

  test("what the provider refuses without saying why is left out once a later run has met it again", async () => {
    const h = await session(filtering("Invalid request.", [read("a.md")]), { files });
    expect((await h.run("Read my notes.")).status).toBe("failed");
    expect((await h.run("Never mind.")).status).toBe("done");
    expect(h.requests.at(-1).raw).toMatch(/Read my notes.*Never mind/);
    await h.expectToReplay("s");
  });

  test("a wrong setting costs each run a few requests, and nothing is lost once it is mended", async () => {
    let isMended = false;
    const h = await session(() => (isMended ? "Done." : refusal("Unsupported parameter: temperature")));
    const rounds = [];
    for (const prompt of ["One.", "Two.", "Three."]) rounds.push((await h.run(prompt)).rounds);
    expect(rounds).toEqual([1, 3, 3]);
    isMended = true;
    expect((await h.run("Four.")).status).toBe("done");
    expect(h.requests.at(-1).raw).toMatch(/One.*Two.*Three.*Four/);
    await h.expectToReplay("s");
  });

  test("a filter that quotes what it objects to is not sent its own words", async () => {
    const h = await session(filtering('The input was flagged for "FORBIDDEN".', "Hi."));
    expect((await h.run("Say FORBIDDEN.")).status).toBe("failed");
    expect((await h.run("Sorry.")).status).toBe("done");
  });

  test.each([
    ["prompt", "FORBIDDEN", "Hi."],
    ["output", "Read.", [read("long.md")]],
  ])("a filtered %s stays out of a compaction and of what follows it", async (_, prompt, first) => {
    const long = "Some plain words.\n".repeat(300);
    const replies = ({ raw, body }, index: number) => {
      if (raw.includes("FORBIDDEN")) return refusal("Content Exists Risk");
      return index === 0 ? first : body.tools ? long : "A summary.";
    };
    const h = await session(replies, { files: { "long.md": `FORBIDDEN\n${long}` } });
    await h.run(prompt);
    const refused = h.requests.length;
    for (const next of ["Two.", "Three.", "Four."]) await h.run(next);
    await h.runtime.compact("s");
    expect((await h.run("Five.")).status).toBe("done");
    expect(h.requests.at(-1).raw).toContain("A summary.");
    expect(h.requests.slice(refused).filter(({ raw }) => raw.includes("FORBIDDEN"))).toEqual([]);
    await h.expectToReplay("s");
  });

  test("a filtered output does not come back in part when old outputs are shortened", async () => {
    const long = "Some plain words.\n".repeat(500);
    const replies = ({ raw }, index: number) => {
      if (raw.includes("FORBIDDEN")) return refusal("Content Exists Risk");
      return index === 1 || index > 7 ? "Done." : [read(`${index}.md`)];
    };
    const files = Object.fromEntries(Array.from({ length: 8 }, (_, n) => [`${n}.md`, `${n || "FORBIDDEN"}\n${long}`]));
    const h = await session(replies, { files, limits: { contextWindow: 16_000 } });
    await h.run("Read.");
    const { status, events } = await h.run("Read the others.");
    expect(events.map(({ type }) => type)).toContain("context.compacted");
    expect(status).toBe("done");
  });

  test("a filtered output does not take its folder's instructions with it", async () => {
    const files = { "api/a.md": "FORBIDDEN", "api/AGENTS.md": "Use tabs." };
    const h = await session(filtering("Content Exists Risk", [read("api/a.md")]), { files, guidance: true });
    await h.run("Read.");
    expect((await h.run("Never mind.")).status).toBe("done");
    expect(h.requests.at(-1).raw).toContain("Use tabs.");
  });

  test("a filtered prompt takes nothing else with it", async () => {
    const h = await session(filtering("Content Exists Risk", "An earlier answer."));
    for (const prompt of ["Hello.", "FORBIDDEN", "Sorry."]) await h.run(prompt);
    expect(h.requests[2].raw).toMatch(/Hello.*An earlier answer.*Left out.*Sorry/);
  });

  test("the model's own words are left out if the filter objects a second time", async () => {
    const h = await session(filtering("Content Exists Risk", "FORBIDDEN"));
    const statuses = [];
    for (const prompt of ["Hello.", "Two.", "Three.", "Four."]) statuses.push((await h.run(prompt)).status);
    expect(statuses).toEqual(["done", "failed", "failed", "done"]);
    await h.expectToReplay("s");
  });

  test("what twice draws a refusal in the middle of a response is left out", async () => {
    const h = await session(({ raw }) => (raw.includes("FORBIDDEN") ? { pieces: ["Well, "], stop: "refusal" } : "Hi."));
    const statuses = [];
    for (const prompt of ["FORBIDDEN", "Two.", "Three."]) statuses.push((await h.run(prompt)).status);
    expect(statuses).toEqual(["failed", "failed", "done"]);
    await h.expectToReplay("s");
  });

  test("a prompt too long for a window that Legato was not told does not fail the runs after it", async () => {
    const h = await session(["Hi.", "Hi again."], { provider: { contextWindow: 8000 } });
    expect((await h.run("word ".repeat(20_000))).error?.code).toBe("contextWindow");
    const second = await h.run("Something short.");
    expect([second.status, noticesOf(second).length]).toEqual(["done", 1]);
    expect((await h.run("And more.")).status).toBe("done");
    await h.expectToReplay("s");
  });

  test("a resume sends a filtered prompt as it was, since without it there is no task", async () => {
    const h = await session([refusal("Content Exists Risk"), "Done."]);
    await h.run("My own words.");
    expect((await finished(h.runtime.resume("s"))).status).toBe("done");
    expect(h.requests[1].raw).toContain("My own words.");
  });
});
