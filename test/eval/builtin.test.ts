import { expect, test } from "vitest";
import { isBeyondChance, rateInterval } from "../../src/eval/statistics.ts";
import type { RecordedRequest, Reply } from "../../src/testing/index.ts";
import { edit, write } from "../support/harness.ts";
import { bench, PRICES } from "./support.ts";

type Call = { call: string; args: Record<string, string> };

const filler = (words: number) => "word ".repeat(words).trim();
const put = (path: string, content: string): Call => ({ call: "write_file", args: { path, content } });
const swap = (path: string, old_text: string, new_text: string): Call => ({
  call: "edit_file",
  args: { path, old_text, new_text },
});
const move = (name: string): Call => ({
  call: "move_file",
  args: { source: `inbox/${name}`, destination: `archive/${name}` },
});

/** A right answer to each case, with prose of the given length. */
function solution(prompt: string, words: number): Call[] {
  if (prompt.includes("Write a story")) {
    return ["storm", "letter", "harvest"].map((topic, index) =>
      put(`story/0${index + 1}.md`, `# Chapter ${index + 1}\nMira ${topic} ${filler(words)}\nThe end.\n`),
    );
  }
  if (prompt.includes("stock.csv")) {
    const rows = { a1: "Bolt:36", b2: "Hinge:28", c3: "Nail, long:50", d4: "Latch:0", e5: "Hook:30", f6: "Rivet:50" };
    return Object.entries(rows).map(([code, row]) => {
      const [name, value] = row.split(":");
      return put(`items/${code}.json`, `${JSON.stringify({ name, value: Number(value) })}\n`);
    });
  }
  if (prompt.includes("grand_total")) {
    return [
      swap("cart.py", "def total(", "def grand_total("),
      swap("cart.py", "return total(", "return grand_total("),
      swap("bill.py", ", total", ", grand_total"),
      swap("bill.py", ": total(", ": grand_total("),
    ];
  }
  if (prompt.includes("guide.md")) {
    const blocks = prompt
      .trim()
      .split("\n")
      .slice(-3)
      .map((line) => `\`\`\`\n${line}\n\`\`\`\n`);
    return [put("guide.md", `${filler(words)}\n${blocks.join("")}`)];
  }
  return [
    move("march.txt"),
    move("april.txt"),
    { call: "delete_file", args: { path: "inbox/scratch.tmp" } },
    { call: "append_file", args: { path: "log.txt", content: "tidied\n" } },
  ];
}

function asTag({ call, args: { content, ...rest } }: Call): string {
  if (call === "edit_file") return edit(rest.path, rest.old_text, rest.new_text);
  const attributes = Object.entries(rest).map(([name, value]) => ` ${name}="${value}"`);
  return `<act:${call}${attributes.join("")}${content ? `>\n${content}</act:${call}>` : "/>"}\n`;
}

/** A scripted model that is sound with native calls, and does as `withTags` says where it is taught tags. */
function model(withTags: (prompt: string) => Reply) {
  return (request: RecordedRequest): Reply => {
    if ((request.body.messages as unknown[]).length > 2) return "Done.";
    if (!request.tools.includes("write_file")) return withTags(request.text);
    const finish = request.tools.includes("finish") ? [{ call: "finish", args: { message: "Done." } }] : [];
    return [...solution(request.text, 300), ...finish];
  };
}

const tagged = (words: number) => (prompt: string) => `${solution(prompt, words).map(asTag).join("")}Done.`;

async function verdictOn(withTags: (prompt: string) => Reply, ...flags: string[]) {
  const { evaluate, home } = await bench(model(withTags), {});
  home.put("legato.yaml", PRICES);
  const { code, report, problems } = await evaluate("builtin", "--repeats", "1", "--flow", "inline,classic", ...flags);
  const [verdict] = report.verdicts;
  return { code, report, problems, ...verdict, said: verdict.lines.join("\n"), inline: report.flows[0] };
}

test("a model that follows the tags passes in every flow, and the cheapest is named", async () => {
  const { code, report, problems, inline, cheapest, said } = await verdictOn(tagged(300), "--flow", "native,text");
  expect(problems).toEqual([]);
  expect(code).toBe(0);
  expect(inline).toMatchObject({ tags: { followed: 5 }, rounds: 1 });
  const costs = report.flows.map(({ cost = 0 }) => cost);
  expect(cheapest).toBe(report.flows[costs.indexOf(Math.min(...costs))].flow);
  expect(["inline", "text"]).toContain(cheapest);
  expect(said).toContain("inline passed as often, 5 against 5 of 5, and wrote about as much, 100% of the words.");
  expect(said).toMatch(/few trials: \w+ passed 5 of 5, so its true rate is likely 57% to 100%/);
});

test("a model that makes native calls instead still passes, and is said to ignore the tags", async () => {
  const { code, inline, said } = await verdictOn((prompt) => solution(prompt, 300));
  expect(code).toBe(0);
  expect(inline).toMatchObject({ tags: { ignored: 5 }, rounds: 2 });
  expect(said).toContain("followed the tags in 0 of 5 trials (likely 0% to 43%); in 5 it made native calls instead.");
});

test("a model that fences the tags fails in inline, which is then not recommended", async () => {
  const { code, inline, cheapest, said } = await verdictOn((prompt) => `\`\`\`\`xml\n${tagged(300)(prompt)}\n\`\`\`\``);
  expect(code).toBe(1);
  expect(inline).toMatchObject({ tags: { misplaced: 5 }, passed: 0 });
  expect(cheapest).toBe("classic");
  expect(said).toContain("inline passed less often, 0 against 5 of 5 (could be chance)");
});

test("writing less is seen even where it passes, and is called sure only with enough repeats", async () => {
  const prose = ["--case", "chapters", "--case", "escaping"];
  const once = await verdictOn(tagged(160), ...prose);
  expect(once.code).toBe(0);
  expect(once.said).toContain("wrote less, 55% of the words (could be chance)");
  expect(once.said).toContain("Some of that saving comes from writing less.");
  const thrice = await verdictOn(tagged(160), ...prose, "--repeats", "3");
  expect(thrice.said).toContain("wrote less, 55% of the words (beyond chance)");
});

test("writing too little fails", async () => {
  const { inline, cheapest, problems } = await verdictOn(tagged(40), "--case", "chapters");
  expect(inline).toMatchObject({ tags: { followed: 1 }, status: "failed" });
  expect(problems).toContain("story/02.md has 47 words of 150.");
  expect(cheapest).toBe("classic");
});

test("no case is passed by files that merely exist", async () => {
  const hollow = (prompt: string) => {
    const paths = new Set(solution(prompt, 1).map(({ args }) => args.destination ?? args.path));
    return `${[...paths].map((path) => write(path, "{}\n", ' overwrite="true"')).join("")}Done.`;
  };
  expect((await verdictOn(hollow)).inline).toMatchObject({ tags: { followed: 5 }, passed: 0 });
});

test("the statistics agree with values worked by hand", () => {
  expect(rateInterval(5, 10).map((end) => end.toFixed(3))).toEqual(["0.237", "0.763"]);
  // Two-sided p: 0.0625, 0.031, 0.070, 0.039, and 0.046 where a power of a half would underflow.
  const splits = [
    [5, 0],
    [6, 0],
    [7, 1],
    [8, 1],
    [1045, 955],
    [1030, 970],
  ];
  expect(splits.map(([one, other]) => isBeyondChance(one, other))).toEqual([false, true, false, true, true, false]);
});
