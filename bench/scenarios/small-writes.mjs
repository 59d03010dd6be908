import { median, repeat, withRange } from "../figures.mjs";
import { checkStatus, withLegato } from "../legato.mjs";
import { repliesFor, smallFiles } from "../script.mjs";

export const title = "1,000 writes of 100 bytes in one response";

export async function measure() {
  const files = smallFiles(1000);
  let stored;
  const times = await repeat(() =>
    withLegato({ replies: repliesFor("inline", files) }, async ({ run, checkFiles, storedBytes }) => {
      const result = await run("Write the files.");
      checkStatus(result);
      checkFiles(files);
      stored = await storedBytes();
      return result.ms;
    }),
  );
  return [
    {
      "Wall time, ms": withRange(times),
      "Per write, ms": (median(times) / files.length).toFixed(1),
      "Stored per write, bytes": stored / files.length,
    },
  ];
}
