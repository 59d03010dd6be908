import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { WaitingApproval } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { count } from "../format.ts";
import { Page } from "../ui/page.tsx";
import { useStableRows } from "../ui/stable-rows.ts";
import { Await, Empty, Note } from "../ui/states.tsx";
import { ApprovalCard } from "./card.tsx";
import { Elicitations } from "./elicitations.tsx";
import { Grants } from "./grants.tsx";

const AT_ONCE = 20;

export function InboxPage() {
  const { approvals, elicitations } = useAccount();
  const [answers, setAnswers] = useState(0);
  useEffect(approvals.reload, []);
  return (
    <Page title="Approvals" about="Calls that wait for a person, the oldest first.">
      <Elicitations />
      <Await loaded={approvals}>
        {(all) => (
          <ApprovalList approvals={all.approvals} onDecided={() => setAnswers((sum) => sum + 1)}>
            {all.unreadable.length === 0 && !elicitations.data?.elicitations.length && (
              <Empty icon="approvals" title="Nothing is waiting">
                <p>When policy asks about a call, the call waits and its question appears here.</p>
              </Empty>
            )}
          </ApprovalList>
        )}
      </Await>
      {approvals.data?.unreadable.map(({ session, message }) => (
        <Note key={session} tone="bad">
          Session <code>{session}</code> waits for an answer. {message}
        </Note>
      ))}
      <Grants answers={answers} />
    </Page>
  );
}

/** A new question gets a new card, so that a note or a scope never carries over to it. */
const keyOf = ({ session, call, id }: WaitingApproval) => `${session} ${call} ${id}`;

interface ListProps {
  approvals: WaitingApproval[];
  onDecided(): void;
  /** Shown below the cards while none of them waits. */
  children?: ComponentChildren;
}

/** An answered card stays where it is and says what became of it, so that the next never takes its place. */
export function ApprovalList({ approvals, onDecided, children }: ListProps) {
  const [most, setMost] = useState(AT_ONCE);
  const { rows, gone, unshown, clear } = useStableRows(approvals, keyOf, most);
  return (
    <>
      {rows.map(({ key, item, isGone }) => (
        <ApprovalCard key={key} approval={item} isGone={isGone} onDecided={onDecided} />
      ))}
      {gone + unshown > 0 && (
        <div class="row wrap">
          {unshown > 0 && (
            <button type="button" class="button" onClick={() => setMost(most + AT_ONCE)}>
              Show more: {count(unshown)} are behind these
            </button>
          )}
          {gone > 0 && (
            <button type="button" class="button" onClick={clear}>
              Clear {count(gone)} answered
            </button>
          )}
        </div>
      )}
      {approvals.length === 0 && children}
    </>
  );
}
