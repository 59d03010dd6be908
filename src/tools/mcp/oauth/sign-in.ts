import { Field } from "../../../core/field.ts";
import { checkServer, type McpServer } from "../servers.ts";
import { accountOf } from "./account.ts";
import type { OAuthStorage } from "./storage.ts";

interface SignInOptions {
  servers: Record<string, McpServer>;
  env?: Record<string, string | undefined>;
  oauthStorage?: OAuthStorage;
}

export interface McpSignIn {
  /** Gives the page to send the user to. They come back to `redirectUrl` within ten minutes. */
  begin(redirectUrl: string): Promise<string>;
  /** Takes the query that they came back with, in this process or another. */
  finish(query: string | URLSearchParams): Promise<void>;
  /** Deletes the tokens, and revokes them where it can. False if nobody was signed in. */
  end(): Promise<boolean>;
}

/** Signs in to one of the servers that `mcpTools` is given, with the same options. */
export function mcpSignIn(name: string, options: SignInOptions): McpSignIn {
  const field = new Field(options.servers[name], (path) => ["mcpSignIn.servers", name, ...path].join("."));
  const server = checkServer(field);
  const { env = process.env, oauthStorage } = options;
  const account = server && "url" in server ? accountOf(name, server, { env, oauthStorage }) : undefined;
  if (!account || account.isClient) return field.fail("it is not a remote server that a person signs in to.");
  return {
    begin: async (redirectUrl) => (await account.beginSignIn(redirectUrl)).url,
    finish: (query) => account.finishSignIn(new URLSearchParams(query)),
    end: async () => (await account.signOut()) !== undefined,
  };
}
