import { useEffect } from "preact/hooks";
import type { Answers, Client, SessionQuery } from "../../../src/client/index.ts";
import { useAccount } from "../account.ts";
import { moment, plural } from "../format.ts";
import { useLoad } from "../requests.ts";
import { linkTo } from "../routes.ts";
import { Icon } from "../ui/icon.tsx";
import { Page, When } from "../ui/page.tsx";
import { Await, Empty } from "../ui/states.tsx";
import { Status } from "../ui/status.tsx";
import { FilterForm, filtersIn, isFiltered, queryOf } from "./session-filters.tsx";

type Found = Answers["Sessions"];

const PAGE_SIZE = 50;
/** A search costs the server far more than a list does. */
const POLL_MS = { list: 4000, search: 60_000 };
const MOST_REQUESTS = 10;

/** The server stops a search at a bound, so it is asked to go on until the page is full. */
async function loadPage(client: Client, query: SessionQuery): Promise<Found> {
  let found = await client.sessions({ ...query, limit: PAGE_SIZE });
  for (let asked = 1; found.next && found.sessions.length < PAGE_SIZE && asked < MOST_REQUESTS; asked++) {
    const more = await client.sessions({ ...query, after: found.next, limit: PAGE_SIZE - found.sessions.length });
    found = { ...more, sessions: [...found.sessions, ...more.sessions] };
  }
  return found;
}

export function SessionsPage({ query }: { query: URLSearchParams }) {
  const { client, me, may } = useAccount();
  const [filters, after] = [filtersIn(query), query.get("after") || undefined];
  const isBackwards = filters.to !== "" && filters.from > filters.to;
  const load = async () =>
    isBackwards ? { sessions: [], next: null } : loadPage(client, { ...queryOf(filters), after });
  const page = useLoad<Found>(load, query.toString(), POLL_MS[filters.text || filters.status ? "search" : "list"]);
  // The link that led here, such as Older, has gone from under the keyboard's focus.
  useEffect(() => {
    if (document.activeElement === document.body) document.querySelector<HTMLElement>("main h1")?.focus();
  }, [query.toString()]);
  const isFirstUse = !isFiltered(filters) && !after && page.data?.sessions.length === 0;
  const start = may("member") && (
    <a class="button primary" href={linkTo(["new"])}>
      <Icon name="new" />
      Start a run
    </a>
  );
  const about = `${may("auditor") ? `Every conversation in ${me.tenant}` : "Your own and those shared with you"}, the latest first.`;

  return (
    <Page title="Sessions" about={about} actions={!isFirstUse && start}>
      {!isFirstUse && <FilterForm applied={filters} onSame={page.reload} />}
      {isFiltered(filters) && (
        <div class="row small">
          <p class="grow muted" role="status">
            {page.data && tallyOf(page.data)}
          </p>
          <a href={linkTo(["sessions"])}>Clear the filters</a>
        </div>
      )}
      <Await loaded={page}>
        {({ sessions, next, searchedTo }) => (
          <>
            {isFirstUse ? (
              <Empty icon="sessions" title="No sessions yet">
                <p>
                  A run that is started here or through the API appears in this list, with every call that it makes.
                </p>
                {start}
              </Empty>
            ) : sessions.length === 0 ? (
              <Empty
                icon="sessions"
                title={next ? "None found so far" : after ? "No more sessions" : "No session matches"}
              >
                {isBackwards && <p>The first day is after the last.</p>}
              </Empty>
            ) : (
              <ul class="card list" aria-label="Sessions">
                {sessions.map((session) => (
                  <Row key={session.session} {...session} />
                ))}
              </ul>
            )}
            <nav class="row end" aria-label="More sessions">
              {after && (
                <a class="button" href={linkTo(["sessions"], filters)}>
                  Latest
                </a>
              )}
              {next && (
                <a class="button" href={linkTo(["sessions"], { ...filters, after: next })}>
                  {searchedTo === undefined ? "Older" : "Search further back"}
                </a>
              )}
            </nav>
          </>
        )}
      </Await>
    </Page>
  );
}

function tallyOf({ sessions, next, searchedTo }: Found): string {
  const tally = plural(sessions.length, "session");
  if (searchedTo !== undefined) return `${tally}, searching back as far as ${moment(searchedTo)}.`;
  return next ? `${tally}, and there may be older ones.` : `${tally}.`;
}

function Row({ session, title, excerpt, status, observed, owner, workspace, updatedAt }: Found["sessions"][number]) {
  return (
    <li class="flush">
      <a class="session-row" href={linkTo(["sessions", session])} data-item>
        <span>
          <span class="clip">
            <bdi class="strong">{title}</bdi>
            {observed && <span class="muted"> (observed only)</span>}
          </span>
          {excerpt && excerpt !== title && <bdi class="clip small">{excerpt}</bdi>}
          <span class="clip small muted">
            <code>{session}</code> · {workspace ?? "no workspace"}
            {owner && ` · ${owner}`}
          </span>
        </span>
        <Status status={status} />
        <When at={updatedAt} />
      </a>
    </li>
  );
}
