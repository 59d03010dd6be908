// A session of 10,000 writes that stopped at its limit of rounds, to be resumed again and again.
import { cpSync, rmSync } from "node:fs";
import { checkStatus, withLegato } from "./legato.mjs";
import { asTag, smallFiles } from "./script.mjs";

const ROUNDS = 100;
const CALLS_IN_A_ROUND = 100;

/** Has a build write the session into a store of its own, and gives it to `work`. */
export function withStoppedSession(work, cli) {
  const files = smallFiles(ROUNDS * CALLS_IN_A_ROUND);
  let askedAt;
  const replies = (_request, round) => {
    if (round < ROUNDS) return files.slice(round * CALLS_IN_A_ROUND, (round + 1) * CALLS_IN_A_ROUND).map(asTag);
    askedAt = performance.now();
    return "Done.";
  };

  async function stopIn(place) {
    const { home, provider, run, legato } = place;
    const stopped = await run("Write the files.", ["--max-rounds", String(ROUNDS)]);
    checkStatus(stopped, "over-budget");
    const { session } = stopped.last;
    cpSync(home, `${home}.stopped`, { recursive: true });

    async function byCommand() {
      const result = await legato(["resume", session, "--max-rounds", String(ROUNDS + 1)]);
      checkStatus(result);
      return result.startedAt;
    }
    /** The time until the first request, on a fresh copy of the store. `resume` gives the moment at which it started. */
    async function timeResume(resume = byCommand) {
      rmSync(home, { recursive: true });
      cpSync(`${home}.stopped`, home, { recursive: true });
      const startedAt = await resume();
      const { raw } = provider.requests.at(-1);
      if (askedAt < startedAt || ![files[0], files.at(-1)].every(({ path }) => raw.includes(path)))
        throw new Error("The resume did not send the session's history.");
      return askedAt - startedAt;
    }
    return work({ ...place, session, files, timeResume });
  }
  // Counting tokens is the provider's work, and would delay the moment at which it notes the request.
  return withLegato({ replies, countTokens: () => 1, chunkSize: 1024 }, stopIn, cli);
}
