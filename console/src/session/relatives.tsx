import { plural } from "../format.ts";
import { linkTo } from "../routes.ts";
import { Literal } from "../ui/literal.tsx";
import { When } from "../ui/page.tsx";
import { Note } from "../ui/states.tsx";
import { Latest } from "./latest.tsx";
import { Outcome } from "./outcome.tsx";
import type { Call, Trace } from "./shapes.ts";

const ROWS_AT_ONCE = 5;

/** Links to the session that ran this one, the one that it was forked from, and those of its sub-agents. */
export function Relatives({ trace: { parent, forkedFrom }, calls }: { trace: Trace; calls: Call[] }) {
  const tasks = calls.flatMap((call) => (call.child ? { ...call, child: call.child } : []));
  return (
    <>
      {parent && (
        <Note>
          This is a sub-agent, run by{" "}
          <a href={linkTo(["sessions", parent.session, parent.call])}>
            {parent.call} of {parent.session}
          </a>
          .
        </Note>
      )}
      {forkedFrom && (
        <Note>
          This session was forked from <a href={linkTo(["sessions", forkedFrom])}>{forkedFrom}</a>.
        </Note>
      )}
      {tasks.length > 0 && (
        <section class="stack" aria-label="Sub-agents">
          <h2 class="small muted">{plural(tasks.length, "sub-agent")}</h2>
          <div class="card outside">
            <Latest items={tasks} atOnce={ROWS_AT_ONCE} noun="sub-agent">
              {(task) => (
                <a key={task.call} class="session-row" href={linkTo(["sessions", task.child])} data-item>
                  <span class="clip">
                    <code>{task.call}</code> <Literal text={task.target ?? task.child} />
                  </span>
                  <Outcome call={task} />
                  <When at={task.receivedAt} />
                </a>
              )}
            </Latest>
          </div>
        </section>
      )}
    </>
  );
}
