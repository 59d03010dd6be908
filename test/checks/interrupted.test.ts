import { expect, it, onTestFinished } from "vitest";
import { createRuntime, LegatoError } from "../../src/index.ts";
import { eventually } from "../recovery/support.ts";
import { recorder } from "../replay/support.ts";
import { describeBubblewrap } from "../support/bubblewrap.ts";
import { finished, write } from "../support/harness.ts";
import { format, lint, project, steps } from "./support.ts";

describeBubblewrap("interrupted checks", () => {
  it.each(["auto", "none"])(
    "are neither skipped nor reported twice, whichever commit is lost (sandbox %s)",
    { timeout: 180_000 },
    async (sandbox) => {
      for (let lost = 1; ; lost++) {
        const replies = ({ text }) => {
          if (text.includes("a.txt:1:")) return `${write("a.txt", "'good'\n")}Fixed.`;
          return text.includes("Go.") && !h.has("a.txt") ? `${write("a.txt", "'BAD'\n")}Done.` : "Done.";
        };
        const h = await recorder(replies, {
          files: project,
          checks: [lint],
          formatters: [format],
          policy: { mode: "edit", sandbox },
        });
        // Counts the commits from the first formatter's to the request that carries the failure.
        let [commits, isOver] = [0, false];
        const append: typeof h.store.append = async (lease, seq, records) => {
          if (commits > 0 || records.some(({ facts }) => facts.tool === "project:format")) commits++;
          if (commits >= lost && !isOver) throw new LegatoError("store-damaged", "The process has died.");
          isOver ||= commits > 0 && records.some(({ type }) => type === "round.started");
          return h.store.append(lease, seq, records);
        };
        const dying = createRuntime({ ...h.options, store: { ...h.store, append } });
        onTestFinished(() => dying.close());
        const { session, status } = await dying.run("Go.").result;
        if (status === "done") return expect(lost).toBeGreaterThan(5);

        expect(await h.runtime.resume(session).result, `commit ${lost}`).toMatchObject({ status: "done" });
        expect(h.read("a.txt")).toBe('"good"\n');
        const told = h.provider.requests.flatMap(({ text }) => text.match(/fails after your changes/g) ?? []);
        expect(told, `commit ${lost}`).toHaveLength(1);
        await h.expectToReplay(session);
      }
    },
  );

  it("stop at a cancel, so that the run is not done, and run when it is resumed", async () => {
    const checks = [{ path: "*.txt", run: "test -f go || sleep 600" }];
    const h = await recorder([`${write("a.txt", "a\n")}Done.`, "Done."], { checks });
    const cancel = new AbortController();
    const running = h.run("Go.", { session: "s", abortSignal: cancel.signal });
    const records = () => h.store.read({ tenant: "default", session: "s" }).catch(() => []);
    await eventually(async () =>
      (await records()).some(({ type, facts }) => type === "call.started" && facts.call === "c2"),
    );
    cancel.abort();
    const run = await running;
    expect([run.status, steps(run)]).toEqual(["cancelled", ["write_file", "project:check skipped"]]);

    h.put("go", "");
    const resumed = await finished(h.runtime.resume("s"));
    expect([resumed.status, steps(resumed)]).toEqual(["done", ["project:check"]]);
    await h.expectToReplay("s");
  });
});
