import { useEffect, useState } from "preact/hooks";
import { useAccount } from "../account.ts";
import { count } from "../format.ts";
import { useAction, useLoad } from "../requests.ts";
import { Literal } from "../ui/literal.tsx";
import { Page, When } from "../ui/page.tsx";
import { Await, Empty, Note, Refused } from "../ui/states.tsx";
import { ApprovalCard, keyOf } from "./card.tsx";

const AT_ONCE = 20;
const POLL_MS = 10_000;

export function InboxPage() {
  const { approvals } = useAccount();
  const [decided, setDecided] = useState("");
  useEffect(approvals.reload, []);
  return (
    <Page title="Approvals" about="Calls that wait for a person, the oldest first.">
      <div role="status">{decided && <Note tone="good">{decided}</Note>}</div>
      <Await loaded={approvals}>
        {(all) =>
          all.approvals.length === 0 ? (
            <Empty icon="approvals" title="Nothing is waiting">
              <p>When policy asks about a call, its run pauses and the question appears here.</p>
            </Empty>
          ) : (
            <ApprovalList approvals={all.approvals} onDecided={setDecided} />
          )
        }
      </Await>
      <Grants key={decided} />
    </Page>
  );
}

type CardProps = Parameters<typeof ApprovalCard>[0];

export function ApprovalList(props: { approvals: CardProps["approval"][] } & Pick<CardProps, "onDecided">) {
  const { approvals, onDecided } = props;
  const [most, setMost] = useState(AT_ONCE);
  return (
    <>
      {approvals.slice(0, most).map((approval) => (
        <ApprovalCard key={keyOf(approval)} approval={approval} onDecided={onDecided} />
      ))}
      {approvals.length > most && (
        <button type="button" class="button" onClick={() => setMost(most + AT_ONCE)}>
          Show more: {count(approvals.length - most)} are behind these
        </button>
      )}
    </>
  );
}

function Grants() {
  const { client, may } = useAccount();
  const { data, reload } = useLoad(client.grants, "", POLL_MS);
  const action = useAction();
  if (!data?.grants.length) return null;
  return (
    <section class="stack">
      <h2>Always allowed</h2>
      <Refused error={action.error} />
      <ul class="card list">
        {data.grants.map(({ id, tool, scope, by, user, workspace, grantedAt }) => (
          <li key={id} class="row">
            <div class="grow">
              <Literal text={scope} />
              <p class="small muted">
                {[tool, user && `for ${user}`, workspace && `in ${workspace}`, `by ${by}`].filter(Boolean).join(" · ")}{" "}
                · <When at={grantedAt} />
              </p>
            </div>
            {may("approver") && (
              <button
                type="button"
                class="button"
                onClick={() => action.run(() => client.revokeGrant(id).then(reload))}
              >
                Revoke
              </button>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}
