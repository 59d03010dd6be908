import { useEffect, useErrorBoundary, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Client } from "../../src/client/index.ts";
import { AccountContext, connect, hasRole, type Me } from "./account.ts";
import { dropSignedOutDrafts } from "./drafts.ts";
import {
  forgetLogin,
  isSignedOut,
  type Login,
  signIn,
  signOutEverywhere,
  storedLogin,
  watchForSignOut,
  whyRefused,
} from "./login.ts";
import { SignIn } from "./pages/sign-in.tsx";
import { useLoad } from "./requests.ts";
import { Shell } from "./shell.tsx";
import { useTheme } from "./theme.tsx";
import { Await, Failure } from "./ui/states.tsx";

const POLL_MS = { approvals: 3000, stops: 10_000, me: 60_000 };

/** `legato serve` prints an address with a key in it, which must not stay in the address bar. */
function takeKeyFromAddress(): Login | undefined {
  if (!location.hash.startsWith("#key=")) return undefined;
  const key = location.hash.slice("#key=".length).replace(/[^!-~]/g, "");
  history.replaceState(null, "", "#/");
  return key ? signIn(key, "tab") : undefined;
}

export function App() {
  const [login, setLogin] = useState(() => takeKeyFromAddress() ?? storedLogin());
  const [notice, setNotice] = useState<string>();
  const [crash] = useErrorBoundary();
  useTheme();
  useLayoutEffect(dropSignedOutDrafts, [login]);
  useEffect(() => {
    const look = () => {
      const given = takeKeyFromAddress();
      if (given) setLogin(given);
    };
    look();
    addEventListener("hashchange", look, { capture: true });
    return () => removeEventListener("hashchange", look, { capture: true });
  }, []);
  /** Of this tab alone. All that was shown, and every stream, goes with the components that held it. */
  const leave = (why?: string) => {
    setNotice(why);
    setLogin((current) => (current === login ? undefined : current));
  };
  const checkSignedOut = () => {
    if (!login || !isSignedOut(login)) return false;
    forgetLogin(login, "tab");
    leave();
    return true;
  };
  useLayoutEffect(() => watchForSignOut(checkSignedOut), [login]);

  if (crash) return <Failure error={String(crash)} title="The console broke" retry={() => location.reload()} />;
  if (!login) return <SignIn notice={notice} onKey={(key, where) => setLogin(signIn(key, where))} />;
  const signOut = () => {
    signOutEverywhere();
    leave();
  };
  const onRevoked = () => {
    forgetLogin(login);
    leave(whyRefused(login));
  };
  return <Connected key={`${login.key} ${login.mark}`} {...{ login, signOut, onRevoked, checkSignedOut }} />;
}

interface ConnectedProps {
  login: Login;
  signOut(): void;
  onRevoked(): void;
  checkSignedOut(): boolean;
}

function Connected({ login, signOut, onRevoked, checkSignedOut }: ConnectedProps) {
  const [isReached, onReach] = useState(true);
  const client = useMemo(() => connect(login.key, { onReach, onRevoked, isSignedOut: checkSignedOut }), [login]);
  const me = useLoad(client.me, "", POLL_MS.me);
  if (me.data) return <SignedIn client={client} me={me.data} isReached={isReached} signOut={signOut} />;
  return (
    <main class="gate">
      <Await loaded={me}>{() => null}</Await>
      {me.error !== undefined && (
        <button type="button" class="button" onClick={signOut}>
          Use another key
        </button>
      )}
    </main>
  );
}

function SignedIn({ client, me, ...shell }: { client: Client; me: Me; isReached: boolean; signOut(): void }) {
  const approvals = useLoad(client.approvals, "", POLL_MS.approvals);
  const elicitations = useLoad(client.elicitations, "", POLL_MS.approvals);
  const stops = useLoad(client.stops, "", POLL_MS.stops);
  const [kept] = useState(() => new Map<string, unknown>());
  return (
    <AccountContext.Provider
      value={{ client, me, approvals, elicitations, stops, kept, may: (role) => hasRole(me, role) }}
    >
      <Shell {...shell} />
    </AccountContext.Provider>
  );
}
