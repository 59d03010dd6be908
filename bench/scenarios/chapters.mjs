import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { checkStatus, withLegato } from "../legato.mjs";
import { asCall, chapters, prose, repliesFor } from "../script.mjs";

const CONTEXT_TOKENS = 100_000;

export const title = "Ten 6 KB chapters on a 100k-token context";

export async function measure() {
  const sample = prose(CONTEXT_TOKENS * 8, 99);
  const context = sample.slice(0, Math.round((sample.length * CONTEXT_TOKENS) / countTokens(sample)));
  const prompt = `${context}\n\nWrite ten chapters from these notes into novel/.`;
  const ways = [
    ["inline", "inline"],
    ["text", "text"],
    ["native", "native"],
    ["classic, batched", "classic"],
    ["classic, one at a time", "classic", [...chapters.map((chapter) => [asCall(chapter)]), "Done."]],
  ];

  const rows = [];
  for (const [name, flow, replies = repliesFor(flow, chapters)] of ways) {
    const requests = await withLegato({ replies, countTokens }, async ({ run, checkFiles, provider }) => {
      checkStatus(await run(prompt, ["--flow", flow]));
      checkFiles(chapters);
      return provider.requests;
    });
    const total = (field) => requests.reduce((sum, request) => sum + request[field], 0);
    rows.push({
      Flow: name,
      Requests: requests.length,
      "Input tokens": total("inputTokens"),
      "Of which cached": total("cachedTokens"),
      "Output tokens": total("outputTokens"),
    });
  }
  return rows;
}
