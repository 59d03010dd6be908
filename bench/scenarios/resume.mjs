import { median, repeat, withRange } from "../figures.mjs";
import { checkStatus, library } from "../legato.mjs";
import { withStoppedSession } from "../stopped-session.mjs";

const TARGET_MS = 1000;

export const title = "Resuming a 10,000-call session, until its first request";

export function measure() {
  return withStoppedSession(async ({ workspace, home, provider, session, files, timeResume, checkFiles }) => {
    async function byLibrary() {
      const startedAt = performance.now();
      const runtime = library.createRuntime({ model: provider.model(), workspace, env: { LEGATO_HOME: home } });
      checkStatus({ last: await runtime.resume(session).result });
      await runtime.close();
      return startedAt;
    }

    const rows = [];
    for (const [from, time] of [
      ["the start of the `legato resume` process", () => timeResume()],
      ["`createRuntime`, in a running process", () => timeResume(byLibrary)],
    ]) {
      const times = await repeat(time);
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
