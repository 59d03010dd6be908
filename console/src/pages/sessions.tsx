import { useAccount } from "../account.ts";
import { originText } from "../format.ts";
import { useLoad } from "../requests.ts";
import { goTo, linkTo } from "../routes.ts";
import { Select } from "../ui/fields.tsx";
import { Icon } from "../ui/icon.tsx";
import { Page, When } from "../ui/page.tsx";
import { Await, Empty } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";

const POLL_MS = 4000;

export function SessionsPage({ query }: { query: URLSearchParams }) {
  const { client, me, may } = useAccount();
  const [workspace, after] = [query.get("workspace") ?? "", query.get("after") ?? ""];
  const load = () => client.sessions({ workspace: workspace || undefined, after: after || undefined });
  const page = useLoad(load, query.toString(), POLL_MS);
  const start = may("member") && (
    <a class="button primary" href={linkTo(["new"])}>
      <Icon name="new" />
      Start a run
    </a>
  );
  const actions = (
    <>
      {me.workspaces.length > 1 && (
        <Select
          label="Workspace"
          isInline
          value={workspace}
          options={[["", "All"], ...me.workspaces]}
          onValue={(name) => goTo(["sessions"], { workspace: name })}
        />
      )}
      {page.data?.sessions.length !== 0 && start}
    </>
  );

  return (
    <Page
      title="Sessions"
      about={`${may("auditor") ? `Every conversation in ${me.tenant}` : "Your own and those shared with you"}, the latest first.`}
      actions={actions}
    >
      <Await loaded={page}>
        {({ sessions, next }) =>
          sessions.length === 0 ? (
            <Empty icon="sessions" title={workspace || after ? "No sessions here" : "No sessions yet"}>
              <p>A run that is started here or through the API appears in this list, with every call that it makes.</p>
              {start}
            </Empty>
          ) : (
            <>
              <ul class="card list">
                {sessions.map(({ session, status, prompt, origin, agent, observed, owner, workspace, updatedAt }) => (
                  <li key={session} class="flush">
                    <a class="session-row" href={linkTo(["sessions", session])} data-item>
                      <span>
                        <bdi class="clip strong">
                          {prompt ||
                            (origin
                              ? `Calls from ${originText({ origin, agent })}${observed ? " (observed only)" : ""}`
                              : "No prompt is stored")}
                        </bdi>
                        <span class="clip small muted">
                          <code>{session}</code> · {workspace ?? "no workspace"}
                          {owner && ` · ${owner}`}
                        </span>
                      </span>
                      <Status status={status} />
                      <When at={updatedAt} />
                    </a>
                  </li>
                ))}
              </ul>
              <nav class="row end" aria-label="More sessions">
                {after && (
                  <a class="button" href={linkTo(["sessions"], { workspace })}>
                    Latest
                  </a>
                )}
                {next && (
                  <a class="button" href={linkTo(["sessions"], { workspace, after: next })}>
                    Older
                  </a>
                )}
              </nav>
            </>
          )
        }
      </Await>
    </Page>
  );
}
