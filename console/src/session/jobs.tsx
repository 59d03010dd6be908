import { useState } from "preact/hooks";
import { useAccount } from "../account.ts";
import { moment, plural } from "../format.ts";
import { useLoad } from "../requests.ts";
import { linkTo } from "../routes.ts";
import { Confirm } from "../ui/dialog.tsx";
import { Literal } from "../ui/literal.tsx";
import { When } from "../ui/page.tsx";
import { Refused } from "../ui/states.tsx";
import { Latest } from "./latest.tsx";
import { isRunningJob, Outcome } from "./outcome.tsx";
import type { Call } from "./shapes.ts";

const POLL_MS = 3000;
const ENDED_AT_ONCE = 5;

interface JobsProps {
  session: string;
  /** All the session's. */
  calls: Call[];
  mayCancel: boolean;
  onChange(): void;
}

/** The calls that finish later, while the conversation goes on. */
export function Jobs({ session, calls, mayCancel, onChange }: JobsProps) {
  const { client } = useAccount();
  const all = calls.flatMap((call) => (call.job ? { ...call, job: call.job } : []));
  const running = all.filter(isRunningJob).length;
  // A job's progress is not in the trace.
  const load = async () => (running > 0 ? (await client.jobs({ session })).jobs : []);
  const latest = useLoad(load, String(running), running > 0 ? POLL_MS : undefined);
  const [cancelling, setCancelling] = useState<Call>();
  if (all.length === 0) return null;

  // Every running job is shown, however many have ended since it started.
  const atOnce = Math.max(ENDED_AT_ONCE, running > 0 ? all.length - all.findIndex(isRunningJob) : 0);
  const cancel = (call: string) =>
    client.cancelJob(session, call).finally(() => {
      latest.reload();
      onChange();
    });
  return (
    <section class="stack" aria-label="Jobs">
      <h2 class="small muted">
        {plural(all.length, "job")}
        {running > 0 && `, ${running} running`}
      </h2>
      <div class="card outside">
        <Latest items={all} atOnce={atOnce} noun="job">
          {(call) => {
            const isRunning = isRunningJob(call);
            const now = isRunning ? latest.data?.find((job) => job.call === call.call) : undefined;
            const said = isRunning ? (now?.message ?? call.job.message) : call.summary;
            return (
              <div key={call.call} class="row wrap job">
                <div class="grow">
                  <a href={linkTo(["sessions", session, call.call])} data-item>
                    {call.call} {call.tool}
                  </a>{" "}
                  {said && <Literal text={said} />}
                  <p class="small muted">
                    Started <When at={call.job.startedAt} />
                    {isRunning && ` · times out ${moment(call.job.deadline)}`}
                    {now?.cancelling && " · being cancelled"}
                    {call.outcome === "unknown" && !call.resolved && " · Nobody knows whether it took effect."}
                  </p>
                  {now?.problem && (
                    <p class="small muted">
                      The last check failed: <Literal text={now.problem} />
                    </p>
                  )}
                </div>
                <Outcome call={call} />
                {isRunning && mayCancel && !now?.cancelling && (
                  <button type="button" class="button" onClick={() => setCancelling(call)}>
                    Cancel job…
                  </button>
                )}
              </div>
            );
          }}
        </Latest>
      </div>
      <Refused error={latest.error instanceof TypeError ? undefined : latest.error} />
      {cancelling && (
        <Confirm
          title={`Cancel ${cancelling.call} ${cancelling.tool}?`}
          verb="Cancel the job"
          act={() => cancel(cancelling.call)}
          onClose={() => setCancelling(undefined)}
        >
          <p>
            Its tool is asked to stop it. Unless the tool can confirm that, the outcome is recorded as unknown, and the
            work may still take effect.
          </p>
        </Confirm>
      )}
    </section>
  );
}
