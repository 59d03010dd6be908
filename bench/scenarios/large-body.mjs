import { median, repeat, withRange } from "../figures.mjs";
import { checkStatus, withLegato } from "../legato.mjs";
import { prose, repliesFor } from "../script.mjs";

export const title = "One large body in 16-byte deltas";

export async function measure() {
  const rows = [];
  for (const flow of ["inline", "native"]) {
    const overhead = median(await repeat(() => timeWrite(flow, "\n")));
    for (const megabytes of [1, 10]) {
      const content = prose(megabytes * 1_000_000);
      const times = await repeat(() => timeWrite(flow, content));
      rows.push({
        Flow: flow,
        Body: `${megabytes} MB`,
        "Wall time, ms": withRange(times),
        "With a 1-byte body, ms": overhead,
        "The difference per MB, ms": (median(times) - overhead) / megabytes,
      });
    }
  }
  return rows;
}

function timeWrite(flow, content) {
  const files = [{ path: "large.txt", content }];
  return withLegato({ replies: repliesFor(flow, files), chunkSize: 16 }, async ({ run, checkFiles }) => {
    const result = await run("Write it.", ["--flow", flow]);
    checkStatus(result);
    checkFiles(files);
    return result.ms;
  });
}
