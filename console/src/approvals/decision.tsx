import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { WaitingApproval } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { useDraft } from "../drafts.ts";
import { type Loaded, useAction } from "../requests.ts";
import { Select, submitted, TextField } from "../ui/fields.tsx";
import { Literal } from "../ui/literal.tsx";
import { Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";
import { awaited } from "./approvers.tsx";
import { Ending, type Given, type Question } from "./ending.tsx";

const SCOPES = [
  ["once", "This once"],
  ["session", "For this session"],
  ["always", "Always"],
] as const;

interface DecisionProps {
  approval: WaitingApproval;
  /** What became of the question, once it has left the list of those that wait. */
  closed?: Loaded<Question | undefined>;
  mayWithdraw: boolean;
  onDecided(): void;
}

/** The foot of a card: the ways to answer, and afterwards what the server says that the answer was. */
export function Decision({ approval, closed, mayWithdraw, onDecided }: DecisionProps) {
  const { client, me, approvals } = useAccount();
  const { session, call, id: question, barred = [], approvedBy, mayApprove, mayDeny } = approval;
  const [scope, setScope] = useState<(typeof SCOPES)[number][0]>("once");
  const [prefix, setPrefix] = useState("");
  const wider = scope === "once" ? undefined : approval.prefixes?.find((offered) => offered.prefix === prefix);
  const [draft, setDraft] = useDraft(`note ${session} ${call} ${question}`, { text: "" });
  // Absent while its field is closed. A draft opens the field, but does not take the focus.
  const [note, showNote] = useState(draft.text || undefined);
  const [isRestored, setRestored] = useState(note !== undefined);
  const dropDraft = () => setDraft(() => ({ text: "" }));
  function setNote(text: string | undefined) {
    showNote(text);
    setDraft(() => ({ text: closed ? "" : (text ?? "") }));
    if (text === undefined) setRestored(false);
  }
  useEffect(() => void (closed && dropDraft()), [closed !== undefined]);
  const [given, setGiven] = useState<Given>();
  const action = useAction();
  const footer = useFocusKeptOnCard(closed !== undefined);

  const give = (what: Given, send: () => Promise<unknown>) =>
    action.run(async () => {
      setGiven(what);
      await send().finally(approvals.reload);
      dropDraft();
      onDecided();
    });
  const approve = () =>
    give("approval", () => client.decide(session, call, { decision: "allow", scope, prefix: wider?.prefix, question }));
  const deny = () =>
    give("denial", () => client.decide(session, call, { decision: "deny", note: note?.trim() || undefined, question }));
  const withdraw = mayWithdraw && (
    <SteadyButton
      disabled={action.isBusy}
      onPress={() => give("withdrawal", () => client.withdraw(session, call, { question }))}
    >
      Withdraw
    </SteadyButton>
  );
  const obstacle = mayApprove ? undefined : obstacleFor(me.user, approval);
  const lacksRole = !mayApprove && !barred.includes(me.user) && !approvedBy.includes(me.user);
  const prefixes = (approval.prefixes ?? []).map(({ prefix }) => [prefix, `${prefix} …`] as const);
  const isOpen = !closed && mayDeny;

  return (
    <footer class="stack" ref={footer}>
      {!closed && !isOpen && (
        <div class="row">
          <p class="grow muted">
            It waits for {awaited(approval)}. {me.key ? "Your key does" : "You do"} not have that role.
          </p>
          {withdraw}
        </div>
      )}
      {isOpen && note === undefined && (
        <div class="row wrap end">
          <p class="grow small muted">
            {obstacle || (scope !== "once" && <Literal text={`This also allows ${(wider ?? approval).scope}.`} />)}
            {!obstacle &&
              scope === "once" &&
              barred.length > 0 &&
              `${barred.join(", ")} cannot approve their own call.`}
          </p>
          {!obstacle && approval.scope && (
            <Select label="Allow" isInline value={scope} onValue={setScope} options={SCOPES} />
          )}
          {!obstacle && scope !== "once" && prefixes.length > 0 && (
            <Select
              label="Commands"
              isInline
              value={prefix}
              onValue={setPrefix}
              options={[["", "Only like this one"], ...prefixes]}
            />
          )}
          {withdraw}
          <button type="button" class="button" onClick={() => setNote("")}>
            Deny…
          </button>
          {!lacksRole && (
            <SteadyButton tone="primary" disabled={action.isBusy || !mayApprove} onPress={approve}>
              Approve
            </SteadyButton>
          )}
        </div>
      )}
      {/* A note that is being typed outlasts the question, or the rest of its letters would be taken as shortcuts. */}
      {note !== undefined && (isOpen || given === undefined) && (
        <form class="row wrap end bottom" ref={isRestored ? undefined : focusField} onSubmit={submitted(deny)}>
          <TextField
            label={`Tell the ${approval.origin} why (optional)`}
            value={note}
            onValue={setNote}
            maxLength={10_000}
          />
          {isOpen && (
            <button type="button" class="button" onClick={() => setNote(undefined)}>
              Back
            </button>
          )}
          {isOpen && (
            <button type="submit" class="button danger" disabled={action.isBusy}>
              Deny
            </button>
          )}
        </form>
      )}
      {closed ? (
        <Ending
          origin={approval.origin}
          closed={closed}
          given={action.isBusy ? undefined : given}
          error={action.error}
        />
      ) : (
        <Refused error={action.error} />
      )}
    </footer>
  );
}

function obstacleFor(user: string, approval: WaitingApproval): string {
  if (approval.barred?.includes(user))
    return "This call is your own, and its rule wants someone else to approve it. You can still deny it.";
  if (approval.approvedBy.includes(user)) return "You have approved it. It waits for someone else.";
  return `It waits for ${awaited(approval)}. You can only deny it.`;
}

/** When the buttons go, the focus that one of them had stays on their card, and so never reaches another's. */
function useFocusKeptOnCard(isClosed: boolean) {
  const footer = useRef<HTMLElement>(null);
  const hadFocus = footer.current?.contains(document.activeElement);
  useLayoutEffect(() => {
    if (isClosed && hadFocus && !footer.current?.contains(document.activeElement))
      footer.current?.closest("article")?.focus({ preventScroll: true });
  });
  return footer;
}

function focusField(form: HTMLFormElement | null): void {
  queueMicrotask(() => form?.querySelector("input")?.focus());
}
