import { SSO } from "./sso.ts";
import { forget, recall, remember } from "./storage.ts";

// Each sign-out leaves a new mark that all tabs share. A tab that was frozen, discarded or kept for the Back button hears
// no event, so each notes the mark that it signed in under, and compares.

const latestMark = () => recall("signed-out");

export interface Login {
  key: string;
  /** The browser's latest sign-out when this tab got the key. */
  mark: string | undefined;
}

export function signIn(key: string, where: "tab" | "browser"): Login {
  const mark = latestMark();
  remember("key", key, where);
  if (mark) remember("signed-in-after", mark, "tab");
  return { key, mark };
}

export function storedLogin(): Login | undefined {
  const mark = latestMark();
  if (recall("signed-in-after") !== mark) for (const name of ["key", "tokens"] as const) forget(name, { where: "tab" });
  const key = recall("key");
  return key ? { key, mark } : undefined;
}

export function forgetLogin({ key }: Login, where?: "tab"): void {
  forget("key", { where, only: key });
  forget("tokens");
}

export function whyRefused({ key }: Login): string {
  return key === SSO
    ? "Your sign-in has ended. Sign in again."
    : "That key is unknown or has been revoked. Sign in with another.";
}

export function signOutEverywhere(): void {
  forget("key");
  forget("tokens");
  remember("signed-out", crypto.getRandomValues(new Uint32Array(2)).join("-"), "browser");
}

export function isSignedOut({ mark }: Login): boolean {
  return mark !== latestMark();
}

/** Calls `check` whenever a sign-out may have happened. Gives the function that stops this. */
export function watchForSignOut(check: () => void): () => void {
  const watching = new AbortController();
  const options = { signal: watching.signal, capture: true };
  // The Back button would show the page as it was left, before any script could run.
  const hide = () => document.body.setAttribute("hidden", "");
  // By the next task the page has been drawn again, as `check` asks.
  const show = () => setTimeout(() => document.body.removeAttribute("hidden"));
  for (const type of ["storage", "pageshow", "resume", "visibilitychange"]) addEventListener(type, check, options);
  addEventListener("pagehide", hide, options);
  addEventListener("pageshow", show, options);
  return () => watching.abort();
}
