import { useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { plural, some } from "../format.ts";
import { useAction, useLoad } from "../requests.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Diff } from "../ui/diff.tsx";
import { Checkbox } from "../ui/fields.tsx";
import { Literal } from "../ui/literal.tsx";
import { Await, Note, Refused } from "../ui/states.tsx";

type Result = Answers["RollbackResult"];

const MOST_LISTED = 50;

export interface RollbackWish {
  to?: string;
  undo?: boolean;
}

interface RollbackProps {
  session: string;
  wish: RollbackWish;
  isParked: boolean;
  onDone(): void;
  onClose(): void;
}

export function RollbackDialog({ session, wish, isParked, onDone, onClose }: RollbackProps) {
  const { client } = useAccount();
  const preview = useLoad(() => client.rollback(session, { ...wish, dryRun: true }));
  const [tried, setTried] = useState<Result>();
  const [force, setForce] = useState(false);
  const action = useAction();
  const shown = tried ?? preview.data;
  const isDone = shown?.status === "done";
  const isBlocked = !shown || (shown.conflicts.length > 0 && !force) || shown.calls.length + shown.files.length === 0;

  async function goAhead() {
    // Consent to overwrite covers the files that were listed, and no others.
    const now = force ? await client.rollback(session, { ...wish, dryRun: true }) : undefined;
    const hasGrown = now?.conflicts.some((path) => !shown?.conflicts.includes(path));
    setTried(hasGrown ? now : await client.rollback(session, { ...wish, force }));
    setForce(false);
    onDone();
  }
  const footer = (
    <>
      <button type="button" class={isDone ? "button primary" : "button"} onClick={onClose}>
        {isDone ? "Done" : "Not now"}
      </button>
      {!isDone && (
        <button
          type="button"
          class="button danger"
          disabled={isBlocked || action.isBusy}
          onClick={() => action.run(goAhead)}
        >
          {wish.undo ? "Take it back" : "Roll back"}
        </button>
      )}
    </>
  );
  const title = wish.undo ? "Take the rollback back" : wish.to ? `Roll back to ${wish.to}` : "Roll back the session";

  return (
    <Dialog title={title} kind="large" footer={footer} onClose={onClose}>
      <Await loaded={{ ...preview, data: shown }}>
        {(result) => (
          <>
            <div role="status">
              <Note tone={isDone ? "good" : "plain"}>{summaryOf(result, wish)}</Note>
            </div>
            {isParked && !isDone && <Note tone="warn">The run that waits for an approval will be ended.</Note>}
            {!isDone && result.conflicts.length > 0 && (
              <Note tone="bad">
                <p>Something else has changed {plural(result.conflicts.length, "file")} since:</p>
                <Lines lines={result.conflicts} />
                <Checkbox label="Overwrite those changes. They are saved first." value={force} onValue={setForce} />
              </Note>
            )}
            {result.notUndone.length > 0 && (
              <Note tone="warn">
                <p>{plural(result.notUndone.length, "call")} cannot be undone:</p>
                <Lines
                  lines={result.notUndone.map(
                    ({ call, tool, target, reason }) => `${call} ${tool} ${target}: ${reason}`,
                  )}
                />
              </Note>
            )}
            <Refused error={action.error} />
            {result.diff && <Diff text={result.diff} />}
          </>
        )}
      </Await>
    </Dialog>
  );
}

function summaryOf({ status, calls, files }: Result, { undo }: RollbackWish): string {
  if (calls.length + files.length === 0) return "There is nothing to undo.";
  const [what, paths] = [some(calls) || "no whole call", plural(files.length, "path")];
  if (status === "done") return `${undo ? "Restored" : "Undid"} ${what}, which changed ${paths}.`;
  return `This would ${undo ? "restore" : "undo"} ${what}, and change ${paths}. Nothing has changed yet.`;
}

function Lines({ lines }: { lines: string[] }) {
  return (
    <ul class="mono">
      {lines.slice(0, MOST_LISTED).map((line) => (
        <li key={line}>
          <Literal text={line} />
        </li>
      ))}
      {lines.length > MOST_LISTED && <li>and {lines.length - MOST_LISTED} more</li>}
    </ul>
  );
}
