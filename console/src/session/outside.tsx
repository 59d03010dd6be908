import { originText } from "../format.ts";
import { linkTo } from "../routes.ts";
import { Literal } from "../ui/literal.tsx";
import { When } from "../ui/page.tsx";
import { EventNote } from "./event-note.tsx";
import { Latest } from "./latest.tsx";
import { Outcome } from "./outcome.tsx";
import type { Trace } from "./shapes.ts";

const ROWS_AT_ONCE = 25;

/** The calls that agents and hooks made after one run and before the next. They may be days apart, so there is no axis. */
export function OutsideCalls({ session, trace, afterRun }: { session: string; trace: Trace; afterRun: number }) {
  const groups = trace.outside.filter((group) => group.afterRun === afterRun);
  const rows = groups.flatMap(({ calls, events }) => [...calls, ...events]);
  if (rows.length === 0) return null;
  return (
    <section class="stack" aria-label="Outside calls">
      <h2 class="small muted">Outside calls</h2>
      <div class="card outside">
        <Latest items={rows} atOnce={ROWS_AT_ONCE} noun="call">
          {(row) =>
            "kind" in row ? (
              <EventNote key={row.seq} event={row} />
            ) : (
              <a key={row.call} class="session-row" href={linkTo(["sessions", session, row.call])} data-item>
                <span>
                  <span class="clip">
                    <code>{row.call}</code> <strong>{row.tool}</strong>{" "}
                    <Literal text={row.target ?? row.paths[0] ?? ""} />
                  </span>
                  <span class="clip small muted">
                    From {originText(row)}
                    {row.hosted && ", which runs it unconfined"}
                    {row.verdicts.map(
                      ({ observed, decision, rule }) => observed && ` · observed only: ${rule} would ${decision}`,
                    )}
                  </span>
                </span>
                <Outcome call={row} />
                <When at={row.receivedAt} />
              </a>
            )
          }
        </Latest>
      </div>
    </section>
  );
}
