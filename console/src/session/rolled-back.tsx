import { createContext } from "preact";
import type { SessionState } from "../../../src/client/index.ts";
import { some } from "../format.ts";
import { Note } from "../ui/states.tsx";
import type { Trace } from "./shapes.ts";

type Rollback = SessionState["rollback"];

/** The calls that still stand after a rollback: `kept` on purpose, or `left` because they could not be undone. */
type Standing = ReadonlyMap<string, "kept" | "left">;

export const StandingContext = createContext<Standing>(new Map());

/** A person's rollbacks that have not been taken back. */
export function rollbacksInForce({ runs, outside }: Trace) {
  const undos = [...runs, ...outside].flatMap(({ events }) => events.filter((event) => event.kind === "undo"));
  const inForce: typeof undos = [];
  for (const undo of undos.sort((a, b) => a.seq - b.seq)) {
    if (undo.applied === false || undo.actor === "legato") continue;
    if (undo.reverts) inForce.pop();
    else inForce.push(undo);
  }
  return inForce;
}

/** What could not be undone stays marked after the session has gone on. */
export function standingIn(trace: Trace, rollback: Rollback): Standing {
  const left = rollbacksInForce(trace).flatMap((undo) => undo.left);
  return new Map<string, "kept" | "left">([
    ...(rollback?.kept ?? []).map((call) => [call, "kept"] as const),
    ...left.map((call) => [call, "left"] as const),
  ]);
}

export function RollbackNote({ rollback }: { rollback: Rollback }) {
  if (!rollback) return null;
  const { undone, kept, left } = rollback;
  const isWhole = kept.length + left.length === 0;
  return (
    <Note tone={isWhole ? "plain" : "warn"}>
      <strong>{isWhole ? "All of this session was rolled back." : "Only part of this session was rolled back."}</strong>
      {undone.length > 0 && ` Undone: ${some(undone)}.`}
      {kept.length > 0 && ` Kept: ${some(kept)}.`}
      {left.length > 0 && ` Could not be undone: ${some(left)}.`}
    </Note>
  );
}
