import { cpSync, rmSync } from "node:fs";
import { median, repeat, withRange } from "../figures.mjs";
import { checkStatus, library, withLegato } from "../legato.mjs";
import { asTag, smallFiles } from "../script.mjs";

const ROUNDS = 100;
const CALLS_IN_A_ROUND = 100;
const TARGET_MS = 1000;

export const title = "Resuming a 10,000-call session, until its first request";

export function measure() {
  const files = smallFiles(ROUNDS * CALLS_IN_A_ROUND);
  let askedAt;
  const replies = (_request, round) => {
    if (round < ROUNDS) return files.slice(round * CALLS_IN_A_ROUND, (round + 1) * CALLS_IN_A_ROUND).map(asTag);
    askedAt = performance.now();
    return "Done.";
  };

  // Counting tokens is the provider's work, and would delay the moment at which it notes the request.
  return withLegato({ replies, countTokens: () => 1, chunkSize: 1024 }, async (place) => {
    const { workspace, home, provider, run, legato, checkFiles } = place;
    const stopped = await run("Write the files.", ["--max-rounds", String(ROUNDS)]);
    checkStatus(stopped, "over-budget");
    const { session } = stopped.last;
    cpSync(home, `${home}.stopped`, { recursive: true });

    async function byCommand() {
      const result = await legato(["resume", session, "--max-rounds", String(ROUNDS + 1)]);
      checkStatus(result);
      return result.startedAt;
    }
    async function byLibrary() {
      const startedAt = performance.now();
      const runtime = library.createRuntime({ model: provider.model(), workspace, env: { LEGATO_HOME: home } });
      checkStatus({ last: await runtime.resume(session).result });
      await runtime.close();
      return startedAt;
    }

    const rows = [];
    for (const [from, resume] of [
      ["the start of the `legato resume` process", byCommand],
      ["`createRuntime`, in a running process", byLibrary],
    ]) {
      const times = await repeat(async () => {
        rmSync(home, { recursive: true });
        cpSync(`${home}.stopped`, home, { recursive: true });
        const startedAt = await resume();
        const { raw } = provider.requests.at(-1);
        if (askedAt < startedAt || ![files[0], files.at(-1)].every(({ path }) => raw.includes(path))) {
          throw new Error("The resume did not send the session's history.");
        }
        return askedAt - startedAt;
      });
      rows.push({
        From: from,
        "Time, ms": withRange(times),
        "Under a second": median(times) < TARGET_MS ? "yes" : "no",
      });
    }
    checkFiles(files);
    return rows;
  });
}
