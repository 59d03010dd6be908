import { useEffect, useRef, useState } from "preact/hooks";
import { connect } from "../account.ts";
import { useAction } from "../requests.ts";
import { Checkbox, submitted, TextField } from "../ui/fields.tsx";
import { Brand } from "../ui/icon.tsx";
import { Refused } from "../ui/states.tsx";

export function SignIn({ notice, onKey }: { notice?: string; onKey(key: string, where: "tab" | "browser"): void }) {
  const [typed, setTyped] = useState("");
  const [stays, setStays] = useState(false);
  const action = useAction();
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    document.title = "Sign in · Legato";
    form.current?.querySelector("input")?.focus();
  }, []);

  async function signIn() {
    const key = typed.trim().replace(/^.*#key=/, "");
    if (!/^[!-~]+$/.test(key)) throw new Error("That is not a key. A key is one word of ASCII characters.");
    await connect(key).me();
    onKey(key, stays ? "browser" : "tab");
  }
  return (
    <main class="gate">
      <Brand />
      <form ref={form} class="card padded stack" onSubmit={submitted(() => action.run(signIn))}>
        <h1>Sign in</h1>
        <Refused error={action.error ?? notice} />
        <TextField label="Key" value={typed} onValue={setTyped} isSecret required />
        <Checkbox label="Stay signed in on this device" value={stays} onValue={setStays} />
        <button type="submit" class="button primary" disabled={action.isBusy}>
          Sign in
        </button>
      </form>
      <p class="small muted">
        <code>legato serve</code> prints the first key. An admin can make more.
      </p>
    </main>
  );
}
