import { useEffect } from "preact/hooks";
import type { Answers } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { useAction, useLoad } from "../requests.ts";
import { Literal } from "../ui/literal.tsx";
import { When } from "../ui/page.tsx";
import { useStableRows } from "../ui/stable-rows.ts";
import { Badge, Refused } from "../ui/states.tsx";
import { SteadyButton } from "../ui/steady-button.tsx";

const POLL_MS = 10_000;

/** Loads again whenever `answers` changes, since an answer can make a grant. */
export function Grants({ answers }: { answers: number }) {
  const { client } = useAccount();
  const { data, error, reload } = useLoad(client.grants, "", POLL_MS);
  useEffect(() => void (answers > 0 && reload()), [answers]);
  const { rows } = useStableRows(data?.grants ?? [], ({ id }) => id);
  if (rows.length === 0) return null;
  return (
    <section class="stack">
      <h2>Allowed without asking</h2>
      <ul class="card list" aria-label="Grants">
        {rows.map(({ key, item, isGone }) => (
          <GrantRow key={key} grant={item} isGone={isGone} onChange={reload} />
        ))}
      </ul>
      <Refused error={error} />
    </section>
  );
}

function GrantRow(props: { grant: Answers["Grants"]["grants"][number]; isGone: boolean; onChange(): void }) {
  const { id, tool, scope, by, user, workspace, session, grantedAt } = props.grant;
  const { client, may } = useAccount();
  const action = useAction();
  const reach = [
    tool,
    session ? `in session ${session}` : "always",
    user && `for ${user}`,
    workspace && `in ${workspace}`,
  ];
  return (
    <li class="row">
      <div class="grow">
        <Literal text={scope} />
        <p class="small muted">
          {reach.filter(Boolean).join(" · ")} · by {by} · <When at={grantedAt} />
        </p>
        {!props.isGone && <Refused error={action.error} />}
      </div>
      {props.isGone && <Badge>Revoked</Badge>}
      {!props.isGone && may("approver") && (
        <SteadyButton
          disabled={action.isBusy}
          onPress={() => action.run(() => client.revokeGrant(id).finally(props.onChange))}
        >
          Revoke
        </SteadyButton>
      )}
    </li>
  );
}
