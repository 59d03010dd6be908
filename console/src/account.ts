import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { type Answers, type Client, createClient } from "../../src/client/index.ts";
import type { Loaded } from "./requests.ts";

export type Me = Answers["Me"];
export type Role = Me["roles"][number];

export interface Account {
  client: Client;
  me: Me;
  may(role: Role): boolean;
  /** Shared, because the navigation, the inbox and a session all show them. */
  approvals: Loaded<Answers["Approvals"]>;
  stops: Loaded<Answers["Stops"]>;
}

export const AccountContext = createContext<Account | undefined>(undefined);

export function useAccount(): Account {
  const account = useContext(AccountContext);
  if (!account) throw new Error("Nobody is signed in.");
  return account;
}

export function hasRole({ roles }: Me, role: Role): boolean {
  return roles.includes(role) || roles.includes("admin");
}

interface Watchers {
  onReach?(isReached: boolean): void;
  onRevoked?(): void;
}

/** A client of the server that this page came from. */
export function connect(key: string, { onReach, onRevoked }: Watchers = {}): Client {
  return createClient({
    url: new URL(".", location.href).href,
    key,
    async fetch(url, request) {
      const response = await fetch(url, request).catch((error) => {
        if (!request?.signal?.aborted) onReach?.(false);
        throw error;
      });
      onReach?.(response.status < 502);
      if (response.status === 401) onRevoked?.();
      return response;
    },
  });
}
