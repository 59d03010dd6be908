import { useState } from "preact/hooks";
import { type Answers, ApiError } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { plural, some } from "../format.ts";
import { useAction, useLoad } from "../requests.ts";
import { Dialog } from "../ui/dialog.tsx";
import { Diff } from "../ui/diff.tsx";
import { Checkbox } from "../ui/fields.tsx";
import { Literal } from "../ui/literal.tsx";
import { Await, Note, Refused, type Tone } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";
import { numberOf } from "./shapes.ts";

type Result = Answers["RollbackResult"];

const MOST_LISTED = 50;
const TONES: Record<Result["status"], Tone> = {
  done: "good",
  incomplete: "bad",
  refused: "bad",
  conflict: "plain",
  preview: "plain",
};

export interface RollbackRequest {
  to?: string;
  undo?: boolean;
}

interface RollbackProps {
  session: string;
  request: RollbackRequest;
  isParked: boolean;
  /** The calls that wait for approval. */
  waiting: string[];
  onDone(): void;
  onClose(): void;
}

export function RollbackDialog({ session, request, isParked, waiting, onDone, onClose }: RollbackProps) {
  const { client } = useAccount();
  const [previews, setPreviews] = useState(0);
  const preview = useLoad(() => client.rollback(session, { ...request, dryRun: true }), String(previews));
  const [tried, setTried] = useState<Result>();
  const [wasStale, setStale] = useState(false);
  const [force, setForce] = useState(false);
  const action = useAction();
  const shown = tried ?? preview.data;
  const hasRun = shown?.status === "done" || shown?.status === "incomplete";
  const isBlocked = !shown || (shown.conflicts.length > 0 && !force) || isEmpty(shown);
  const skipped = request.undo ? [] : waiting.filter((call) => numberOf(call) > numberOf(request.to));

  function previewAgain(isStale: boolean) {
    setStale(isStale);
    setTried(undefined);
    setPreviews((sum) => sum + 1);
  }
  async function goAhead() {
    try {
      setTried(await client.rollback(session, { ...request, force, previewId: shown?.previewId }));
      setStale(false);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "stale-preview")) throw error;
      previewAgain(true);
    } finally {
      setForce(false);
      onDone();
    }
  }
  const footer = (
    <>
      {shown?.status === "incomplete" && !request.undo && (
        <button type="button" class="button" onClick={() => previewAgain(false)}>
          Preview what is left
        </button>
      )}
      <button type="button" class={hasRun ? "button primary" : "button"} disabled={action.isBusy} onClick={onClose}>
        {shown?.status === "done" ? "Done" : hasRun ? "Close" : "Not now"}
      </button>
      {!hasRun && (
        <SteadyButton
          key={shown?.previewId}
          tone="danger"
          disabled={isBlocked || action.isBusy}
          onPress={() => action.run(goAhead)}
        >
          {request.undo ? "Take it back" : "Roll back"}
        </SteadyButton>
      )}
    </>
  );
  const title = request.undo
    ? "Take the rollback back"
    : request.to
      ? `Roll back to ${request.to}`
      : "Roll back the session";

  return (
    <Dialog title={title} kind="large" footer={footer} closes={action.isBusy ? "never" : undefined} onClose={onClose}>
      {wasStale && (
        <div role="alert">
          <Note tone="warn">
            The session or its files changed after the preview, so nothing was rolled back. This is a new preview: read
            it before you go on.
          </Note>
        </div>
      )}
      <Await loaded={{ ...preview, data: shown }}>
        {(result) => (
          <>
            <div role="status">
              <Note tone={TONES[result.status]}>{summaryOf(result, request)}</Note>
            </div>
            {isParked && !hasRun && <Note tone="warn">The run that waits for an approval will be ended.</Note>}
            {skipped.length > 0 && !hasRun && (
              <Note tone="warn">What waits for approval will be skipped: {some(skipped)}.</Note>
            )}
            {result.refused.length > 0 && (
              <Note tone="bad">
                <Lines lines={result.refused.map(lineOf)} />
              </Note>
            )}
            {!hasRun && result.conflicts.length > 0 && (
              <Note tone="bad">
                <p>Something else has changed {plural(result.conflicts.length, "file")} since:</p>
                <Lines lines={result.conflicts} />
                <Checkbox label="Overwrite those changes. They are saved first." value={force} onValue={setForce} />
              </Note>
            )}
            {result.notUndone.length > 0 && (
              <Note tone={result.status === "incomplete" ? "bad" : "warn"}>
                <p>
                  {plural(result.notUndone.length, "call")} {hasRun ? "could not" : "cannot"} be undone:
                </p>
                <Lines lines={result.notUndone.map(lineOf)} />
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

const isEmpty = ({ calls, files, refused }: Result) => calls.length + files.length + refused.length === 0;

function lineOf({ call, tool, target, reason }: Result["refused" | "notUndone"][number]): string {
  return `${[call, tool, target].filter(Boolean).join(" ")}: ${reason}`;
}

function summaryOf(result: Result, { undo }: RollbackRequest): string {
  const { status, calls, files } = result;
  const [what, paths] = [some(calls) || "no whole call", plural(files.length, "path")];
  const did = `${undo ? "Restored" : "Undid"} ${what}, which changed ${paths}.`;
  if (status === "refused") return "This is not allowed, for the reasons below. Nothing has changed.";
  if (status === "incomplete") return `The rollback is incomplete. ${did}`;
  if (isEmpty(result)) return "There is nothing to undo.";
  if (status === "done") return did;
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
