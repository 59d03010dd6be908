import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError } from "../../../src/client/index.ts";
import { connect } from "../account.ts";
import { useAction, useLoad } from "../requests.ts";
import { beginSso, dropSso, finishSso, isBackFromSso, SSO, signInWays } from "../sso.ts";
import { Checkbox, submitted, TextField } from "../ui/fields.tsx";
import { Brand } from "../ui/icon.tsx";
import { Refused } from "../ui/states.tsx";

export function SignIn({ notice, onKey }: { notice?: string; onKey(key: string, where: "tab" | "browser"): void }) {
  const [typed, setTyped] = useState("");
  const [stays, setStays] = useState(false);
  const [tenant, setTenant] = useState(() => new URLSearchParams(location.search).get("tenant") ?? "");
  const ways = useLoad(signInWays).data;
  const action = useAction();
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    document.title = "Sign in · Legato";
    form.current?.querySelector("input")?.focus();
    if (isBackFromSso()) action.run(signInWithTokens);
  }, []);

  async function signIn() {
    const key = typed.trim().replace(/^.*#key=/, "");
    if (!/^[!-~]+$/.test(key)) throw new Error("That is not a key. A key is one word of ASCII characters.");
    await connect(key).me();
    onKey(key, stays ? "browser" : "tab");
  }
  async function signInWithTokens() {
    await finishSso();
    try {
      await connect(SSO).me();
    } catch (error) {
      dropSso();
      const isRefused = error instanceof ApiError && error.status === 401;
      throw isRefused
        ? new Error("The server did not accept your identity provider's token. Its log says why.")
        : error;
    }
    onKey(SSO, "tab");
  }
  return (
    <main class="gate">
      <Brand />
      <div class="card padded stack">
        <h1>Sign in</h1>
        <Refused error={action.error ?? notice} />
        <form ref={form} class="stack" onSubmit={submitted(() => action.run(signIn))}>
          <TextField label="Key" value={typed} onValue={setTyped} isSecret required />
          <Checkbox label="Stay signed in on this device" value={stays} onValue={setStays} />
          <button type="submit" class="button primary" disabled={action.isBusy}>
            Sign in
          </button>
        </form>
        {ways?.hasSso && (
          <form
            class="stack"
            onSubmit={submitted(() => action.run(() => beginSso(ways.tenant ?? tenant.trim().toLowerCase())))}
          >
            <p class="small muted">Or use your organisation's account.</p>
            {ways.tenant === null && <TextField label="Tenant" value={tenant} onValue={setTenant} required />}
            <button type="submit" class="button" disabled={action.isBusy}>
              Use single sign-on
            </button>
          </form>
        )}
      </div>
      <p class="small muted">
        <code>legato serve</code> prints the first key. An admin can make more.
      </p>
    </main>
  );
}
