import { createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { type Answers, ApiError, type Client, createClient } from "../../src/client/index.ts";
import type { Loaded } from "./requests.ts";
import { SSO, ssoCredentials } from "./sso.ts";

export type Me = Answers["Me"];
export type Role = Me["roles"][number];

export interface Account {
  client: Client;
  me: Me;
  may(role: Role): boolean;
  /** Shared, because the navigation, the inbox and a session all show them. */
  approvals: Loaded<Answers["Approvals"]>;
  elicitations: Loaded<Answers["Elicitations"]>;
  stops: Loaded<Answers["Stops"]>;
  /** See `useKept`. */
  kept: Map<string, unknown>;
}

export const AccountContext = createContext<Account | undefined>(undefined);

export function useAccount(): Account {
  const account = useContext(AccountContext);
  if (!account) throw new Error("Nobody is signed in.");
  return account;
}

/** State that outlasts a visit to another page, and goes with the sign-in. `name` must not change. */
export function useKept<Value>(name: string, initial: Value): [Value, (update: (old: Value) => Value) => void] {
  const { kept } = useAccount();
  const [, setUpdates] = useState(0);
  const current = () => (kept.has(name) ? (kept.get(name) as Value) : initial);
  return [
    current(),
    (update) => {
      kept.set(name, update(current()));
      setUpdates((updates) => updates + 1);
    },
  ];
}

export function hasRole({ roles }: Me, role: Role): boolean {
  return roles.includes(role) || roles.includes("admin");
}

interface Watchers {
  onReach?(isReached: boolean): void;
  onRevoked?(): void;
  /** Asked before each request is sent, and before its answer is passed on. */
  isSignedOut?(): boolean;
}

/** A client of the server that this page came from. */
export function connect(key: string, { onReach, onRevoked, isSignedOut }: Watchers = {}): Client {
  const checkSignedIn = () => {
    if (isSignedOut?.()) throw new ApiError(401, "unauthorized", "You have signed out.");
  };
  return createClient({
    url: new URL(".", location.href).href,
    ...(key === SSO ? ssoCredentials() : { key }),
    async fetch(url, request) {
      checkSignedIn();
      const response = await fetch(url, request).catch((error) => {
        if (!request?.signal?.aborted) onReach?.(false);
        throw error;
      });
      onReach?.(response.status < 502);
      if (response.status === 401) onRevoked?.();
      checkSignedIn();
      return response;
    },
  });
}
