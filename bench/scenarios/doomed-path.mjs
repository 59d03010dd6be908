import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { checkStatus, withLegato } from "../legato.mjs";
import { chapters, repliesFor } from "../script.mjs";

const PACING = { chunkSize: 16, delayMs: 2 };
const DOOMED = "../03.md";

export const title = `Output after a doomed third path, at ${PACING.chunkSize} characters every ${PACING.delayMs} ms`;

export async function measure() {
  const files = chapters.with(2, { ...chapters[2], path: DOOMED });
  const rows = [];
  for (const flow of ["inline", "native", "classic"]) {
    const replies = [repliesFor(flow, files)[0], "That path is not allowed."];
    const first = await withLegato({ replies, ...PACING }, async ({ run, checkFiles, provider }) => {
      checkStatus(await run("Write ten chapters.", ["--flow", flow]));
      checkFiles(chapters.slice(0, 2));
      if (!provider.requests[1].text.includes(DOOMED)) throw new Error("The next request does not name the path.");
      return provider.requests[0];
    });
    const wasted = first.sentText.slice(first.sentText.indexOf(DOOMED) + DOOMED.length);
    rows.push({
      Flow: flow,
      "Characters after the path": wasted.length,
      Tokens: countTokens(wasted),
      "Closed early": first.hungUp ? "yes" : "no",
    });
  }
  return rows;
}
