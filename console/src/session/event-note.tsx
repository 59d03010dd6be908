import { compact, plural, some } from "../format.ts";
import { Icon } from "../ui/icon.tsx";
import { When } from "../ui/page.tsx";
import type { TraceEvent } from "./shapes.ts";

/** Something that happened between rounds or calls, such as a steer, a rollback or a crash. */
export function EventNote({ event }: { event: TraceEvent }) {
  if (event.kind === "steer")
    return (
      <div class="prompt">
        <span class="small muted">
          {event.actor} steered · <When at={event.at} />
        </span>
        <bdi class="prose">{event.text ?? "The words have been erased."}</bdi>
      </div>
    );
  const text = wordsFor(event);
  if (!text) return null;
  return (
    <p class="event-note">
      <Icon name={event.kind === "undo" ? "undo" : "info"} />
      <span>
        {text} · <When at={event.at} />
      </span>
    </p>
  );
}

function wordsFor(event: TraceEvent): string | undefined {
  switch (event.kind) {
    case "undo": {
      const calls = some(event.calls) || "no call";
      if (event.applied === false) return `A rollback by ${event.actor} was not applied`;
      if (event.reverts) return `${event.actor} took a rollback back, restoring ${calls}`;
      return `${event.actor} rolled back ${calls}${event.left.length > 0 ? `; ${some(event.left)} could not be undone` : ""}`;
    }
    case "undo-refused":
      return `Undoing ${some(event.calls)} was refused: ${event.reason ?? some(event.rules)}`;
    case "crash":
      return "The process that ran it ended unexpectedly";
    case "stop":
      return event.status === "needs-approval" ? undefined : `It stopped as ${event.status}`;
    case "resume":
      return event.actor === "legato" ? undefined : `${event.actor} resumed the run`;
    case "compaction":
      return `The history was summarised, from ${compact(event.before)} tokens to ${compact(event.after)}`;
    case "review":
      return `${event.actor} accepted ${plural(event.accepted.length, "staged change")} and rejected ${event.rejected.length}`;
    case "resolution":
      return `${event.actor} found that ${event.call} ${event.applied ? "took" : "did not take"} effect`;
    case "provider-call":
      return `The provider ran its own tool ${event.tool}`;
    case "check":
      return event.text ?? undefined;
    case "park":
    case "summary":
    case "notice":
    case "steer":
      return undefined;
  }
}
