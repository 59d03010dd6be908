import { useEffect, useState } from "preact/hooks";
import { useAccount } from "../account.ts";
import { useAction, useLoad } from "../requests.ts";
import { linkTo } from "../routes.ts";
import { Confirm } from "../ui/dialog.tsx";
import { Page, When } from "../ui/page.tsx";
import { Await, Badge, Empty, Note, Refused } from "../ui/states.tsx";

export function ConnectionsPage({ query }: { query: URLSearchParams }) {
  const { client } = useAccount();
  const loaded = useLoad(client.connections);
  const action = useAction();
  const [ending, setEnding] = useState<string>();
  const [server, answer] = [query.get("server"), query.get("answer")];
  useEffect(() => {
    if (!server || !answer) return;
    // The browser is back from the authorization server, and its code must not stay in the address bar.
    location.replace(linkTo(["connections"]));
    action.run(() => client.finishConnection(server, answer).then(loaded.reload));
  }, [server, answer]);
  const connect = (name: string) => action.run(async () => location.assign((await client.beginConnection(name)).url));

  return (
    <Page title="Connections" about="These tools act with your own account, and only in your runs.">
      <Refused error={action.error} />
      <Await loaded={loaded}>
        {({ connections }) =>
          connections.length === 0 ? (
            <Empty icon="connections" title="No tool needs an account of yours" />
          ) : (
            <ul class="card list" aria-label="Connections">
              {connections.map(({ server: name, host, connectedAt, scope, wantedScope }) => (
                <li key={name} class="stack">
                  <div class="row">
                    <div class="grow">
                      <strong>{name}</strong> <span class="muted">{host}</span>
                      {connectedAt !== undefined && (
                        <p class="small muted">
                          <bdi>{scope}</bdi> {scope && "·"} connected <When at={connectedAt} />
                        </p>
                      )}
                    </div>
                    {connectedAt !== undefined && <Badge tone="good">Connected</Badge>}
                  </div>
                  {wantedScope && (
                    <Note tone="warn">
                      A call needed <bdi>{wantedScope}</bdi>. Connect again to allow it.
                    </Note>
                  )}
                  <div class="row">
                    <button type="button" class="button" disabled={action.isBusy} onClick={() => connect(name)}>
                      {connectedAt === undefined ? "Connect" : "Connect again"}
                    </button>
                    {connectedAt !== undefined && (
                      <button type="button" class="button" onClick={() => setEnding(name)}>
                        Disconnect…
                      </button>
                    )}
                  </div>
                </li>
              ))}
            </ul>
          )
        }
      </Await>
      {ending && (
        <Confirm
          title={`Disconnect ${ending}?`}
          verb="Disconnect"
          act={() => client.endConnection(ending).then(loaded.reload)}
          onClose={() => setEnding(undefined)}
        >
          <p>Your tokens are deleted, and your runs lose its tools at once.</p>
        </Confirm>
      )}
    </Page>
  );
}
