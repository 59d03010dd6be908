import { byteSize } from "./files.ts";

/** Each of these follows a colon, or ends a line that does. People read them too. */
export const oauthCauses = {
  signIn: (remedy: string, scope?: string) =>
    `it needs a sign-in${scope === undefined ? "" : ` with more rights${scope && ` (${scope})`}`}. ${remedy}`,
  runLogin: (command: string) => `Run \`${command}\` in a terminal.`,
  useMcpSignIn: "The user must sign in through the application, which does that with mcpSignIn.",
  setOAuth: (server: string) =>
    "So that each user can connect their own account, give it `oauth: true` under the tenant's mcpServers, " +
    `or add \`oauth: { ${server}: true }\` beside the tenant's lock.`,
  connect: (server: string, page?: string) =>
    `The user can connect their account ${page ? `at ${page}` : "on the console's Connections page"}, ` +
    `or with POST /v1/connections/${encodeURIComponent(server)}.`,
  clientRefused: (scope?: string) =>
    `it refused the client's token${scope ? `, and wants the scope ${scope}` : ""}. Check its oauth settings.`,
  providerRefused: "it needs a sign-in that its authProvider did not give.",
  noToken: (cause: string) => `its token could not be renewed: ${cause}`,
  noOAuth: "it asks for no sign-in, and names no authorization server.",
  needsIssuer: (named: string) =>
    `a client's secret goes only to the issuer in its settings. The server names ${named}. If that is right, set oauth.issuer to it.`,
  otherIssuer: (named: string) => `it names the authorization server ${named}, which is not its oauth.issuer.`,
  privateAddress: (origin: string) =>
    `it names ${origin}, which is not a public address. If that is your authorization server, set oauth.issuer to it.`,
  unsafePage: "its sign-in page is not an https address.",
  declined: (error: string) => `the authorization server answered ${error}. Try again.`,
  notBegun: "you did not begin it, or its link has been used or replaced. Begin again.",
  expired: "its link has expired. Begin again.",
  slow: "the authorization server took too long. Try again.",
  tooLarge: (bytes: number) => `the authorization server sent over ${byteSize(bytes)}.`,
  malformed: "the authorization server's answer is not valid OAuth.",
  badToken: "the authorization server gave no usable token.",
};

export const oauthWords = {
  connectTool: (server: string) =>
    `The ${server} tools need the user's own account, which is not connected. Call this to learn how they connect it.`,
};
