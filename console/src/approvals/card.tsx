import { useState } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { moment } from "../format.ts";
import { useAction } from "../requests.ts";
import { linkTo } from "../routes.ts";
import { Diff, HiddenWarning, isDiff } from "../ui/diff.tsx";
import { Select, submitted, TextField } from "../ui/fields.tsx";
import { Code, Literal } from "../ui/literal.tsx";
import { When } from "../ui/page.tsx";
import { Badge, Note, Refused } from "../ui/states.tsx";

type Approval = Answers["Approvals"]["approvals"][number];

const SCOPES = [
  ["once", "This once"],
  ["session", "For this session"],
  ["always", "Always"],
] as const;

/** A new question gets a new card, so that a note or a scope never carries over to it. */
export const keyOf = ({ session, call, id }: Approval) => `${session} ${call} ${id}`;

export function ApprovalCard({ approval, onDecided }: { approval: Approval; onDecided?(what: string): void }) {
  const { session, call, tool, id, risk, preview, args, findings, approvers, approvedBy, expiresAt } = approval;
  const reach = approval.effects.map((effect) =>
    "path" in effect ? effect.path : "host" in effect ? effect.host : effect.command,
  );
  const [target, argsText] = [[...new Set(reach)].join(", "), JSON.stringify(args, null, 2)];
  return (
    <article class="card approval" aria-label={`Approval of ${call}`} tabIndex={-1} data-item>
      <header>
        <div class="row">
          <h3 class="grow">
            {tool} <Literal text={target} />
          </h3>
          <Badge tone={risk === "critical" ? "bad" : "warn"}>{risk}</Badge>
        </div>
        <p class="small muted">
          <a href={linkTo(["sessions", session, call])}>
            {call} of {session}
          </a>
          {approval.user && ` · for ${approval.user}`} · <When at={approval.requestedAt} /> · question <code>{id}</code>
          {expiresAt !== undefined && ` · expires ${moment(expiresAt)}`}
        </p>
      </header>
      <div class="stack padded">
        <p>
          <bdi>{approval.reason}</bdi> <code class="chip">{approval.rule}</code>
        </p>
        {findings.length > 0 && (
          <Note tone="warn">
            <ul aria-label="Findings">
              {findings.map((finding) => (
                <li key={finding}>
                  <Literal text={finding} />
                </li>
              ))}
            </ul>
          </Note>
        )}
        <HiddenWarning text={`${target}\n${preview}`} />
        {isDiff(preview) ? <Diff text={preview} /> : preview.trim() !== "" && <Code text={preview} />}
        {argsText !== preview && (
          <details>
            <summary>Arguments</summary>
            <Code text={argsText} />
          </details>
        )}
        {approvers > 1 && (
          <Note>
            It needs {approvers} different approvers. So far: {approvedBy.join(", ") || "nobody"}.
          </Note>
        )}
      </div>
      <Decision approval={approval} onDecided={onDecided} />
    </article>
  );
}

function Decision({ approval, onDecided }: Parameters<typeof ApprovalCard>[0]) {
  const { client, me, may, approvals } = useAccount();
  const { session, call, tool, id: question, barred = [], approvedBy } = approval;
  const [scope, setScope] = useState<(typeof SCOPES)[number][0]>("once");
  const [note, setNote] = useState<string>();
  const action = useAction();
  if (!may("approver"))
    return <footer class="muted">It waits for an approver. Your key does not have that role.</footer>;

  const decide = (answer: Parameters<typeof client.decide>[2]) =>
    action.run(async () => {
      await client.decide(session, call, { ...answer, question }).finally(approvals.reload);
      onDecided?.(`You ${answer.decision === "allow" ? "approved" : "denied"} ${tool}, ${call} of ${session}.`);
    });
  const obstacle = barred.includes(me.user)
    ? "This call is your own, and its rule wants someone else to approve it. You can still deny it."
    : approvedBy.includes(me.user) && "You have approved it. It waits for someone else.";

  return (
    <footer class="stack">
      <Refused error={action.error} />
      {note === undefined ? (
        <div class="row wrap end">
          <p class="grow small muted">
            {obstacle || (scope !== "once" && <Literal text={`This also allows ${approval.scope}.`} />)}
            {!obstacle &&
              scope === "once" &&
              barred.length > 0 &&
              `${barred.join(", ")} cannot approve their own call.`}
          </p>
          {!obstacle && approval.scope && (
            <Select label="Allow" isInline value={scope} onValue={setScope} options={SCOPES} />
          )}
          <button type="button" class="button" onClick={() => setNote("")}>
            Deny…
          </button>
          <button
            type="button"
            class="button primary"
            disabled={action.isBusy || Boolean(obstacle)}
            // The second half of a double click could land on the next card, unread.
            onClick={(event) => event.detail < 2 && decide({ decision: "allow", scope })}
          >
            Approve
          </button>
        </div>
      ) : (
        <form
          class="row wrap end bottom"
          ref={focusField}
          onSubmit={submitted(() => decide({ decision: "deny", note: note.trim() || undefined }))}
        >
          <TextField label="Tell the model why (optional)" value={note} onValue={setNote} maxLength={10_000} />
          <button type="button" class="button" onClick={() => setNote(undefined)}>
            Back
          </button>
          <button type="submit" class="button danger" disabled={action.isBusy}>
            Deny
          </button>
        </form>
      )}
    </footer>
  );
}

function focusField(form: HTMLFormElement | null): void {
  queueMicrotask(() => form?.querySelector("input")?.focus());
}
