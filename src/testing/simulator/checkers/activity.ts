import type { History, WorldEvent } from "../history.ts";
import { LOOKUP } from "../services.ts";

/** Something done in the world for a call. */
interface Activity {
  event: WorldEvent;
  /** Absent for a change on disk that no stored intent accounts for. */
  call: string | undefined;
  isRead: boolean;
}

/**
 * The host's tools are told which call they serve. The disk is not, so a change there belongs to the unsettled call whose
 * stored intent names its path. Changes that an unfinished undo or a repair names belong to no call, and are left out.
 */
export function* activities({ events }: History): Generator<Activity> {
  const intended = new Map<string, string[]>();
  let [undoing, repairing]: [string[], string[]] = [[], []];
  for (const event of events) {
    if (event.type === "stored") {
      const { type, facts } = event.record;
      if (type === "call.started") intended.set(facts.call, facts.plan?.changes.map(({ path }) => path) ?? []);
      if (type === "call.settled") intended.delete(facts.call);
      if (type === "undo.started") undoing = facts.changes.map(({ path }) => path);
      if (type === "undo.ended") undoing = [];
      repairing = (type === "notice" && facts.changes?.map(({ path }) => path)) || [];
    } else if (event.type === "tool" && (event.action === "start" || event.action === "return")) {
      yield { event, call: event.call, isRead: event.tool === LOOKUP };
    } else if (event.type === "disk" && !event.temporary && ![...undoing, ...repairing].includes(event.path)) {
      yield { event, call: [...intended].findLast(([, paths]) => paths.includes(event.path))?.[0], isRead: false };
    }
  }
}
