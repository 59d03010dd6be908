import { describe, expect, test } from "vitest";
import { extendsRequest } from "../../src/testing/index.ts";
import { cliHarness } from "../support/cli.ts";
import { edit, untilHangUp, write } from "../support/harness.ts";
import { THOROUGH } from "../support/thorough.ts";

const numbers = Array.from({ length: 10 }, (_, index) => index + 1);
const path = (n: number) => `novel/${String(n).padStart(2, "0")}.md`;
const chapter = (n: number) =>
  Array.from(
    { length: 100 },
    (_, line) => `Chapter ${n}, line ${line}: the "ferry" left the quay before dawn came.\n`,
  ).join("");
const tag = (n: number) => write(path(n), chapter(n));
const call = (n: number) => ({ call: "write_file", args: { path: path(n), content: chapter(n) } });
const finish = { call: "finish", args: { message: "Done." } };
const outline = "The outline goes on about harbours, ferries and weather.\n".repeat(9000);

function expectNovel(h, text = chapter) {
  for (const n of numbers) expect(h.read(path(n))).toBe(text(n));
  const { requests } = h.provider;
  expect(requests.filter((request) => request.rejected)).toEqual([]);
  expect(requests.slice(1).map((later, index) => extendsRequest(requests[index], later))).not.toContain(false);
}

describe.each(["chat", "anthropic", "responses", "gemini"] as const)("ten chapters over %s", (format) => {
  // What depends little on the wire runs on one format only, to keep the suite quick.
  const thorough = THOROUGH || format === "chat";

  test.each(
    [
      ["inline", 1, [[...numbers.map(tag), "Done."]]],
      ["text", 1, [[...numbers.map(tag), "Done."]]],
      ["native", 1, [[...numbers.map(call), finish]]],
      ["classic", 2, [numbers.map(call), "Done."]],
      ["classic", 11, [...numbers.map((n) => [call(n)]), "Done."]],
      ["inline", 11, [...numbers.map((n) => tag(n).trimEnd()), "Done."]],
    ].filter(([flow, rounds]) => thorough || (rounds === 1 && flow !== "text")),
  )("on a 100k-token context, %s takes %i requests", async (flow, rounds, replies) => {
    const h = await cliHarness(replies, { format, files: { "outline.md": outline } });
    const result = await h.run(["--flow", flow, "--attach", "outline.md"]);
    expect(result.code).toBe(0);
    expect(result.events()[0]).toMatchObject({ type: "run.started", session: result.last().session });
    expect(result.last()).toMatchObject({
      type: "run.ended",
      status: "done",
      text: "Done.",
      rounds,
      usage: { estimated: false },
    });
    expect(h.provider.requests).toHaveLength(rounds);
    expect(h.provider.requests[0].inputTokens).toBeGreaterThan(100_000);
    expectNovel(h);
  });

  test.runIf(thorough).each(["inline", "native"])(
    "in %s, chapter one is on disk before chapter two has finished streaming",
    async (flow) => {
      const landed = { until: () => h.has(path(1)) };
      const [text, json] = [tag(2), JSON.stringify(call(2).args)];
      const pieces = {
        inline: [tag(1), text.slice(0, 100), landed, text.slice(100), "Done."],
        native: [
          call(1),
          { ...call(2), args: json.slice(0, 100), unfinished: true },
          landed,
          { moreArgs: json.slice(100) },
          finish,
        ],
      };
      const h = await cliHarness([pieces[flow]], { format });
      expect((await h.run(["--flow", flow])).last()).toMatchObject({ status: "done", rounds: 1 });
    },
  );

  // Gemini sends a native call only once it is whole, so there is nothing to cut short.
  test.each(format === "gemini" ? ["inline"] : ["inline", "native"])(
    "in %s, a doomed third path closes the connection within 1 KB",
    async (flow) => {
      const wrong = "../outside.md";
      // The stream stops just short of 1 KB past the path, so the run can go on only if the client has hung up by then.
      const [text, json] = [write(wrong, chapter(3)), JSON.stringify({ path: wrong, content: chapter(3) })];
      const pieces = {
        inline: [tag(1), tag(2), text.slice(0, 1000), untilHangUp, text.slice(1000), tag(4)],
        native: [
          call(1),
          call(2),
          { ...call(3), args: json.slice(0, 1000), unfinished: true },
          untilHangUp,
          { moreArgs: json.slice(1000) },
          call(4),
        ],
      };
      const h = await cliHarness([pieces[flow], "Stopping."], { format });
      const result = await h.run(["--flow", flow]);
      expect(result.outcomes()).toEqual(["ok", "ok", "denied"]);
      expect(result.last().usage.estimated).toBe(true);
      expect(h.provider.requests[0].hungUp).toBe(true);
      expect(h.list()).toEqual(["novel", path(1), path(2)]);
      expect(h.told(1)).toContain(`${wrong} is outside the workspace`);
    },
  );

  test("a mixed script takes 1 + B + F requests", async () => {
    const replies = [
      [tag(1), tag(2), { call: "read_file", args: { path: path(1) } }],
      [tag(3), edit(path(3), "absent", "x"), untilHangUp],
      [tag(4), tag(5), { call: "grep", args: { pattern: "ferry" } }],
      [tag(6), '<act:write_file path="novel">\n', untilHangUp],
      [tag(7), tag(8), '<act:list_dir path="novel"/>\n'],
      [tag(9), tag(10), "Done."],
    ];
    const h = await cliHarness(replies, { format });
    expect((await h.run()).last()).toMatchObject({ status: "done", rounds: 1 + 3 + 2 });
    expectNovel(h);
  });

  test.runIf(thorough)("ten 4,000-character Chinese chapters finish under an 8k output limit", async () => {
    const chinese = (n: number) =>
      `${Array.from({ length: 200 }, (_, line) => `第${n}章第${line}段，渡船在天亮之前离开了码头。`)
        .join("")
        .slice(0, 3999)}\n`;
    // Like a real model, this one knows only what its last receipts say.
    const h = await cliHarness(
      ({ text }) => {
        const [, id, name, tail] =
          /(c\d+) write_file (\S+): incomplete[\s\S]*ends with:\n([\s\S]*)\n\[end of draft\]/.exec(text) ?? [];
        const n = numbers.find((candidate) => path(candidate) === name);
        const written = n ?? numbers.findLast((candidate) => text.includes(`${path(candidate)}: ok`)) ?? 0;
        const rest = n && `<act:continue_call call="${id}">\n${chinese(n).split(tail)[1]}</act:continue_call>\n`;
        return [rest ?? "", ...numbers.slice(written).map((next) => write(path(next), chinese(next))), "完成。"];
      },
      { format },
    );
    const result = await h.run(["--max-output-tokens", "8000"]);
    expect(result.last()).toMatchObject({ status: "done", text: "完成。" });
    expect(result.last().rounds).toBeGreaterThanOrEqual(4);
    expect(result.last().rounds).toBeLessThanOrEqual(6);
    expectNovel(h, chinese);
  });

  test("a native call that fails is repaired in the next round, with reasoning sent back", async () => {
    const wrong = { call: "write_file", args: { path: "../outside.md", content: chapter(3) } };
    const replies = [
      [{ reasoning: "Ten files." }, call(1), call(2), wrong, "Next,", untilHangUp],
      [{ reasoning: "The path was wrong." }, ...numbers.slice(2).map(call), finish],
    ];
    const h = await cliHarness(replies, { format });
    expect((await h.run(["--flow", "native"])).last()).toMatchObject({ status: "done", rounds: 2 });
    expect(h.provider.requests[0].hungUp).toBe(true);
    expect(h.provider.requests[1].raw).toContain("Ten files.");
    expectNovel(h);
  });

  test.runIf(thorough)("with --reasoning-calls, a file lands before the reasoning ends", async () => {
    const h = await cliHarness(
      [[{ reasoning: `${tag(1)}Next,` }, { until: () => h.has(path(1)) }, { reasoning: " report." }, "Done."]],
      { format },
    );
    expect((await h.run(["--reasoning-calls"])).last()).toMatchObject({ status: "done", rounds: 1 });
  });
});
