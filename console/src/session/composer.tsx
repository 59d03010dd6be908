import { useEffect } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { type Me, useAccount, useKept } from "../account.ts";
import { useDraft } from "../drafts.ts";
import { useAction } from "../requests.ts";
import { useStart } from "../starting.ts";
import { PromptField, Select, submitted } from "../ui/fields.tsx";
import { Note, Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";

type Undelivered = Answers["SessionState"]["undelivered"][number];

interface ComposerProps {
  session: string;
  /** The session's own. */
  mode: Me["mode"];
  isGoing: boolean;
  undelivered: Undelivered[];
  onSent(): void;
}

/** `restored`: the undelivered messages whose words are in the box. Their copies go once the box has been sent. */
const EMPTY: { text: string; restored: string[]; mode?: Me["mode"] } = { text: "", restored: [] };

/** Stands in for the composer of an erased session, whose draft may hold its words. */
export function DroppedDraft({ session }: { session: string }) {
  const [, setDraft] = useDraft(`composer ${session}`, EMPTY);
  useEffect(() => setDraft(() => EMPTY), []);
  return null;
}

/** Steers a run that is going, and otherwise starts the session's next. */
export function Composer({ session, mode, isGoing, undelivered, onSent }: ComposerProps) {
  const { client, me, may } = useAccount();
  const [{ text, restored, mode: wanted }, setDraft] = useDraft(`composer ${session}`, EMPTY);
  const chosen = me.modes.find((allowed) => allowed === wanted);
  const [handled, setHandled] = useKept<string[]>(`undelivered ${session}`, []);
  const [start, action] = [useStart(), useAction()];

  function restore({ id, text: words }: Undelivered) {
    setHandled((ids) => [...ids, id]);
    setDraft((now) => ({
      ...now,
      text: [words, now.text].filter(Boolean).join("\n"),
      restored: [...now.restored, id],
    }));
  }
  const latest = undelivered.findLast(({ by }) => by === me.user);
  useEffect(() => {
    if (latest && text === "" && !handled.includes(latest.id)) restore(latest);
  }, [latest?.id, text === ""]);

  async function send() {
    if (text.trim() === "") return;
    await (isGoing ? client.steer(session, text) : start({ session, prompt: text, mode: chosen }));
    setDraft((now) => ({
      text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text,
      restored: [],
    }));
    // A copy that cannot be discarded now stays listed, which loses nothing.
    await Promise.allSettled(restored.map((id) => client.discardUndelivered(session, id)));
  }
  return (
    <form class="stack" onSubmit={submitted(() => action.run(() => send().finally(onSent)))}>
      {undelivered.map((message) => (
        <UndeliveredNote
          key={message.id}
          message={message}
          onRestore={restored.includes(message.id) && text !== "" ? undefined : () => restore(message)}
          onDiscard={
            message.by === me.user || may("admin")
              ? () => action.run(() => client.discardUndelivered(session, message.id).finally(onSent))
              : undefined
          }
        />
      ))}
      <Refused error={action.error} />
      <div class="card composer">
        <PromptField
          label={isGoing ? "Steer" : "Follow-up"}
          placeholder={
            isGoing ? "Steer the run. Calls that have not started or asked for approval are skipped." : "Follow up…"
          }
          rows={1}
          value={text}
          onValue={(typed) => setDraft((now) => ({ ...now, text: typed, restored: typed === "" ? [] : now.restored }))}
        />
        {!isGoing && (
          <Select
            label="Mode"
            isInline
            value={chosen ?? mode}
            onValue={(mode) => setDraft((now) => ({ ...now, mode }))}
            options={me.modes}
          />
        )}
        <button type="submit" class="button primary" disabled={action.isBusy || text.trim() === ""}>
          {isGoing ? "Steer" : "Send"}
        </button>
      </div>
    </form>
  );
}

function UndeliveredNote(props: { message: Undelivered; onRestore?(): void; onDiscard?(): void }) {
  const { message, onRestore, onDiscard } = props;
  return (
    <div role="alert">
      <Note tone="warn">
        <p>
          <strong>
            {message.by}'s {message.kind} did not reach the model.
          </strong>{" "}
          {message.error.message}
        </p>
        <div class="row">
          <bdi class="grow clip small muted">{message.text.slice(0, 300)}</bdi>
          {onRestore ? (
            <button type="button" class="button" onClick={onRestore}>
              Put in the box
            </button>
          ) : (
            <span class="small">It is back in the box.</span>
          )}
          {onDiscard && <SteadyButton onPress={onDiscard}>Discard</SteadyButton>}
        </div>
      </Note>
    </div>
  );
}
