import { useRef } from "preact/hooks";
import { type Role, useAccount } from "./account.ts";
import { InboxPage } from "./approvals/inbox.tsx";
import { CataloguePage } from "./catalogue/page.tsx";
import { AuditPage } from "./pages/audit.tsx";
import { BlamePage } from "./pages/blame.tsx";
import { ConnectionsPage } from "./pages/connections.tsx";
import { KeysPage } from "./pages/keys.tsx";
import { NewRunPage } from "./pages/new-run.tsx";
import { SessionsPage } from "./pages/sessions.tsx";
import { StopsPage } from "./pages/stops.tsx";
import { UsagePage } from "./pages/usage.tsx";
import { linkTo, type Route, useRoute } from "./routes.ts";
import { SessionPage } from "./session/page.tsx";
import { Shortcuts } from "./shortcuts.tsx";
import { ThemeButton } from "./theme.tsx";
import { Brand, Icon } from "./ui/icon.tsx";
import { Page } from "./ui/page.tsx";
import { Empty, Note } from "./ui/states.tsx";

const PAGES = [
  { path: "new", title: "New run", letter: "n", role: "member", View: NewRunPage },
  { path: "sessions", title: "Sessions", letter: "s", View: SessionsPage },
  { path: "approvals", title: "Approvals", letter: "a", View: InboxPage },
  { path: "blame", title: "Blame", letter: "b", View: BlamePage },
  { path: "usage", title: "Usage", letter: "u", View: UsagePage },
  { path: "connections", title: "Connections", letter: "o", role: "member", View: ConnectionsPage },
  { path: "audit", title: "Audit", letter: "v", role: "auditor", View: AuditPage },
  { path: "catalogue", title: "Catalogue", letter: "c", role: "auditor", View: CataloguePage },
  { path: "stops", title: "Stops", letter: "x", role: "admin", View: StopsPage },
  { path: "keys", title: "Keys", letter: "k", role: "admin", View: KeysPage },
] as const;

const roleOf = (page: (typeof PAGES)[number]): Role | undefined => ("role" in page ? page.role : undefined);

export function Shell({ isReached, signOut }: { isReached: boolean; signOut(): void }) {
  const { me, may, approvals, elicitations, stops } = useAccount();
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const [section = "sessions"] = route.parts;
  const pages = PAGES.filter((page) => {
    const role = roleOf(page);
    return !role || may(role);
  });
  const waiting = (approvals.data?.approvals.length ?? 0) + (elicitations.data?.elicitations.length ?? 0);
  const stop = stops.data?.stops.find(({ tool }) => tool === undefined);

  return (
    <div class="shell">
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <aside class="sidebar">
        <Brand />
        <nav aria-label="Pages">
          {pages.map(({ path, title }) => (
            <a key={path} href={linkTo([path])} aria-current={path === section ? "page" : undefined}>
              <Icon name={path} />
              {title}
              {path === "approvals" && waiting > 0 && <span class="tally">{waiting}</span>}
            </a>
          ))}
        </nav>
        <div class="account">
          <p class="who">
            <strong>{me.user}</strong>
            <span class="small muted">
              {me.tenant} · {me.roles.join(", ")}
            </span>
          </p>
          <div class="row tight">
            <ThemeButton />
            <Shortcuts destinations={pages} />
            <button type="button" class="button plain square" aria-label="Sign out" title="Sign out" onClick={signOut}>
              <Icon name="leave" />
            </button>
          </div>
        </div>
      </aside>
      <main ref={main} tabIndex={-1}>
        <div class="banners" role="status">
          {!isReached && <Note tone="warn">The server is not answering. Reconnecting…</Note>}
          {stop && (
            <Note tone="bad">
              {stop.by} has stopped this tenant, so no run can start. <bdi>{stop.reason}</bdi>
            </Note>
          )}
        </div>
        <Content route={route} />
      </main>
    </div>
  );
}

function Content({ route }: { route: Route }) {
  const { may } = useAccount();
  const [section = "sessions", session, call] = route.parts;
  if (section === "sessions" && session) return <SessionPage key={session} id={session} call={call} />;
  const page = PAGES.find(({ path }) => path === section);
  const role = page && roleOf(page);
  if (page && (!role || may(role))) return <page.View query={route.query} />;
  return (
    <Page key={section} title={page?.title ?? "Not found"}>
      <Empty icon={page ? "keys" : "blame"} title={page ? `This needs the ${role} role` : "There is no such page"}>
        {page && <p>An admin can make you a key that has it.</p>}
        <a href={linkTo(["sessions"])}>Go to the sessions</a>
      </Empty>
    </Page>
  );
}
