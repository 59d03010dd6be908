import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { LegatoError } from "../core/errors.ts";
import { codeOf } from "../system/errors.ts";
import { bareHost, isLoopback } from "../system/http/proxy.ts";
import { timeoutSignal, unlessAborted } from "../system/waiting.ts";
import type { Account } from "../tools/mcp/oauth/account.ts";
import { openInBrowser } from "./browser.ts";
import { type Host, screensOf } from "./host.ts";

const ANY_PORT = "http://127.0.0.1:0/callback";
const PLAIN_TEXT = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store", connection: "close" };

/** Whether the server turns away whoever has no token, and there is none to send. */
export async function needsSignIn(host: Host, account: Account): Promise<boolean> {
  if (account.isClient || (await account.token().catch(() => undefined))) return false;
  const { challengeOf } = await import("../tools/mcp/oauth/probe.ts");
  // A server that is down is reported by the listing that follows.
  return (await challengeOf(account.server, host.env).catch(() => undefined)) !== undefined;
}

/**
 * Shows the sign-in page, and waits until the browser comes back or its last address is pasted. With `waitsForInput`
 * it gives up once stdin has ended, so that a script with nobody behind it does not hang.
 */
export async function signIn(
  host: Host,
  account: Account,
  options: { browser: boolean; waitsForInput?: boolean; signal: AbortSignal },
): Promise<void> {
  const { err } = screensOf(host);
  const { oauth } = account.server;
  const given = typeof oauth === "object" ? oauth.redirectUrl : undefined;
  const listener = createServer();
  const back = new URL(given ?? ANY_PORT);
  if (back.protocol === "http:" && isLoopback(bareHost(back))) {
    await once(listener.listen(Number(back.port || 80), bareHost(back)), "listening").catch((error) => {
      const remedy = "Free the port, or change the server's oauth.redirectUrl.";
      throw new LegatoError("usage", `The sign-in cannot listen on ${back.host} (${codeOf(error)}). ${remedy}`);
    });
    back.port = String((listener.address() as AddressInfo).port);
  }

  const over = new AbortController();
  const refuse = (cause: string) => new LegatoError("usage", `The sign-in to ${account.name} ${cause}`);
  try {
    const begun = await unlessAborted(account.beginSignIn(given ?? back.href), options.signal);
    if (!begun) throw refuse("was cancelled.");
    err.line(`Sign in to ${account.name} (${new URL(account.server.url).host}) on this page:\n\n  ${begun.url}\n`);
    err.line("If the browser is on another machine, it ends on a page that does not load. Paste that address here.");
    if (options.browser) openInBrowser(host.env, begun.url);

    const answered = new Promise<URLSearchParams>((resolve, reject) => {
      // Any page or program can reach the port, so only an answer with our state ends the wait.
      const answerIn = (address = "") => {
        const query = new URLSearchParams(/\?([^#\s]*)/.exec(address)?.[1]);
        return query.get("state") === begun.state ? query : undefined;
      };
      listener.on("request", (request, response) => {
        const answer = answerIn(request.url);
        if (!answer) return void response.writeHead(404, PLAIN_TEXT).end("Legato is not waiting for this.");
        response.writeHead(200, PLAIN_TEXT).end("You can close this page, and go back to the terminal.");
        resolve(answer);
      });
      createInterface({ input: host.stdin, terminal: false, signal: over.signal })
        .on("line", (line) => {
          const answer = answerIn(line);
          if (answer) resolve(answer);
          else if (line.trim()) err.line("That is not this sign-in's answer. Paste the whole address, with its state.");
        })
        .on("close", () => {
          if (options.waitsForInput) reject(refuse("needs a person. Run the command in a terminal."));
        });
    });
    const answer = await unlessAborted(
      answered,
      AbortSignal.any([options.signal, timeoutSignal(Math.max(0, begun.expiresAt - Date.now()))]),
    );
    if (!answer) throw refuse(options.signal.aborted ? "was cancelled." : "was not finished in time. Begin again.");
    await account.finishSignIn(answer);
  } finally {
    over.abort();
    listener.close().closeAllConnections();
  }
}
