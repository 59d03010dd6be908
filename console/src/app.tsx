import { useEffect, useErrorBoundary, useMemo, useState } from "preact/hooks";
import type { Client } from "../../src/client/index.ts";
import { AccountContext, connect, hasRole, type Me } from "./account.ts";
import { SignIn } from "./pages/sign-in.tsx";
import { useLoad } from "./requests.ts";
import { Shell } from "./shell.tsx";
import { forget, recall, remember } from "./storage.ts";
import { useTheme } from "./theme.tsx";
import { Await, Failure } from "./ui/states.tsx";

const POLL_MS = { approvals: 3000, stops: 10_000, me: 60_000 };

/** `legato serve` prints an address with a key in it, which must not stay in the address bar. */
function takeKeyFromAddress(): string | undefined {
  if (!location.hash.startsWith("#key=")) return undefined;
  const key = location.hash.slice("#key=".length).replace(/[^!-~]/g, "");
  history.replaceState(null, "", "#/");
  if (key) remember("key", key, "tab");
  return key || undefined;
}

export function App() {
  const [key, setKey] = useState(() => takeKeyFromAddress() ?? recall("key"));
  const [notice, setNotice] = useState<string>();
  const [crash] = useErrorBoundary();
  useTheme();
  useEffect(() => {
    const look = () => {
      const given = takeKeyFromAddress();
      if (given) setKey(given);
    };
    look();
    addEventListener("hashchange", look, { capture: true });
    return () => removeEventListener("hashchange", look, { capture: true });
  }, []);

  if (crash) return <Failure error={String(crash)} title="The console broke" retry={() => location.reload()} />;
  if (!key) return <SignIn notice={notice} onKey={setKey} />;
  const signOut = (why?: string) => {
    forget("key", why ? key : undefined);
    setNotice(why);
    setKey((current) => (current === key ? undefined : current));
  };
  return <Connected key={key} secret={key} signOut={signOut} />;
}

function Connected({ secret, signOut }: { secret: string; signOut(why?: string): void }) {
  const [isReached, onReach] = useState(true);
  const onRevoked = () => signOut("That key is unknown or has been revoked. Sign in with another.");
  const client = useMemo(() => connect(secret, { onReach, onRevoked }), [secret]);
  const me = useLoad(client.me, "", POLL_MS.me);
  if (me.data) return <SignedIn client={client} me={me.data} isReached={isReached} signOut={() => signOut()} />;
  return (
    <main class="gate">
      <Await loaded={me}>{() => null}</Await>
      {me.error !== undefined && (
        <button type="button" class="button" onClick={() => signOut()}>
          Use another key
        </button>
      )}
    </main>
  );
}

function SignedIn({ client, me, ...shell }: { client: Client; me: Me; isReached: boolean; signOut(): void }) {
  const approvals = useLoad(client.approvals, "", POLL_MS.approvals);
  const stops = useLoad(client.stops, "", POLL_MS.stops);
  return (
    <AccountContext.Provider value={{ client, me, approvals, stops, may: (role) => hasRole(me, role) }}>
      <Shell {...shell} />
    </AccountContext.Provider>
  );
}
