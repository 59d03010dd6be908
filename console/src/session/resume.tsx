import { useId, useState } from "preact/hooks";
import type { SessionState } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { dollars, plural } from "../format.ts";
import { useAction } from "../requests.ts";
import { Dialog } from "../ui/dialog.tsx";
import { submitted, TextField } from "../ui/fields.tsx";
import { Note, Refused } from "../ui/states.tsx";

type LimitHit = NonNullable<SessionState["limitHit"]>;

const LIMITS: Record<LimitHit["name"], { label: string; amount(value: number): string }> = {
  maxRounds: { label: "New limit, in rounds", amount: (value) => plural(value, "round") },
  maxTokens: { label: "New limit, in tokens", amount: (value) => plural(value, "token") },
  maxCost: { label: "New limit, in US dollars", amount: dollars },
};

/** Resumes a run that went over budget, with a higher limit if the limit was its own. */
export function ResumeDialog({ state, onDone, onClose }: { state: SessionState; onDone(): void; onClose(): void }) {
  const { client } = useAccount();
  const { session, limitHit: hit, needsContext, result } = state;
  const most = hit?.most ?? Infinity;
  const [typed, setTyped] = useState(hit ? String(Math.min(hit.value * 2 || 1, most)) : "");
  const [action, form] = [useAction(), useId()];
  const isAtMost = hit !== undefined && hit.value >= most;

  async function resume() {
    await client.resume(session, hit && { [hit.name]: higherLimit(typed, hit) }).finally(onDone);
    onClose();
  }
  const footer = (
    <>
      <button type="button" class="button" disabled={action.isBusy} onClick={onClose}>
        {isAtMost || needsContext ? "Close" : "Not now"}
      </button>
      {!isAtMost && !needsContext && (
        <button type="submit" form={form} class="button primary" aria-disabled={action.isBusy}>
          {hit ? "Raise it and resume" : "Resume"}
        </button>
      )}
    </>
  );
  return (
    <Dialog title="Resume the run" footer={footer} closes={action.isBusy ? "never" : undefined} onClose={onClose}>
      <form id={form} class="stack" onSubmit={submitted(() => action.run(resume))}>
        <p>{result?.error?.message}</p>
        {needsContext ? (
          <Note tone="warn">
            An application started this run with a context, which is no longer kept. Only that application can resume
            it.
          </Note>
        ) : !hit ? (
          <Note>
            That budget is in the tenant's settings, and cannot be raised here. The run goes on only if the budget has
            been raised since, or a new day has begun for a daily one.
          </Note>
        ) : isAtMost ? (
          <Note tone="warn">
            This tenant allows no more than {LIMITS[hit.name].amount(most)} in one run. Whoever runs the server can
            raise <code>{hit.name}</code> in its settings. A follow-up starts a new run, with a limit of its own.
          </Note>
        ) : (
          <>
            <TextField label={LIMITS[hit.name].label} inputMode="decimal" value={typed} onValue={setTyped} required />
            <p class="small muted">
              It counts what the run has used already.{" "}
              {hit.most !== null && `This tenant allows up to ${LIMITS[hit.name].amount(hit.most)}.`}
            </p>
          </>
        )}
        <Refused error={action.error} />
      </form>
    </Dialog>
  );
}

/** A comma is refused, since it marks thousands for some people and cents for others. */
function higherLimit(typed: string, { name, value, most }: LimitHit): number {
  const { amount } = LIMITS[name];
  const [form, example] = name === "maxCost" ? [/^\d*\.?\d+$/, "an amount such as 2.50"] : [/^\d+$/, "a whole number"];
  if (!form.test(typed.trim())) throw new Error(`Give ${example}, without commas.`);
  const limit = Number(typed);
  if (limit <= value) throw new Error(`Give more than ${amount(value)}, or the run would stop again at once.`);
  if (most !== null && limit > most) throw new Error(`Give at most ${amount(most)}.`);
  return limit;
}
