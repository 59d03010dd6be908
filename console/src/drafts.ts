import { useState } from "preact/hooks";
import { useAccount, useKept } from "./account.ts";
import { ifAllowed, recall } from "./storage.ts";

// Drafts are kept in the tab's storage, which survives a reload and goes when the tab closes. Each notes the browser's
// latest sign-out, so that a tab which slept through the next one still drops it.

const PREFIX = "legato.draft ";

/** Legato's keys, well-known providers' keys, tokens, private keys, and passwords in addresses. */
const CREDENTIAL =
  /\b(lgt_|sk[-_]|gh[pousr]_|github_pat_|xox[a-z]-|whsec_|AKIA|AIza|eyJ|Bearer )[\w-]{12}|PRIVATE KEY-----|:\/\/[^\s:/@]{1,99}:[^\s/@]{1,99}@/;

interface Stored<Value> {
  signedOut?: string;
  value: Value;
}

function read<Value>(item: string): Value | undefined {
  const stored = ifAllowed((): Stored<Value> | null => JSON.parse(sessionStorage.getItem(item) ?? "null"));
  return stored?.signedOut === recall("signed-out") ? stored?.value : undefined;
}

/**
 * What a person has typed and not yet sent. `name` must not change. A draft that seems to hold a credential is kept only
 * in memory, as is one that the browser has no room for.
 */
export function useDraft<Value extends { text: string }>(name: string, empty: Value) {
  const { me } = useAccount();
  const item = PREFIX + JSON.stringify([me.tenant, me.user, name]);
  const [{ initial, signedOut }] = useState(() => ({
    initial: { ...empty, ...read<Value>(item) },
    signedOut: recall("signed-out"),
  }));
  const [draft, setDraft] = useKept(item, initial);
  function update(change: (old: Value) => Value): void {
    setDraft((old) => {
      const value = change(old);
      ifAllowed(() => {
        sessionStorage.removeItem(item);
        if (value.text === "" || CREDENTIAL.test(value.text) || signedOut !== recall("signed-out")) return;
        sessionStorage.setItem(item, JSON.stringify({ signedOut, value } satisfies Stored<Value>));
      });
      return value;
    });
  }
  return [draft, update] as const;
}

export function dropSignedOutDrafts(): void {
  ifAllowed(() => {
    for (const item of Object.keys(sessionStorage))
      if (item.startsWith(PREFIX) && read(item) === undefined) sessionStorage.removeItem(item);
  });
}
