// The shop's own server. It signs customers in and passes their chat on to `legato serve`, with a service key.
import { Hono } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { createClient } from "legato-runtime/client";

const CUSTOMERS = ["ada", "bo"];

/** `url` is Legato's address, `key` a service key, and `pages` the files for the browser, by path. */
export function supportApp({ url, key, pages }) {
  const app = new Hono();

  // A stand-in for your own sign-in.
  const customerOf = (c) => CUSTOMERS.find((name) => name === getCookie(c, "customer"));
  app.get("/sign-in/:name", (c) => {
    setCookie(c, "customer", c.req.param("name"), { httpOnly: true, sameSite: "Lax" });
    return c.redirect(`/?chat=${crypto.randomUUID()}`);
  });

  // Sending, resuming, stopping and the transcript. Legato keeps each customer to their own chats.
  app.all("/api/chat/*", (c) => {
    const user = customerOf(c);
    if (!user) return c.text("Sign in first.", 401);
    return createClient({ url, key, user }).chat(c.req.raw);
  });

  app.get("/", (c) => c.html(pages.html));
  app.get("/page.js", (c) => c.body(pages.script, 200, { "content-type": "text/javascript; charset=utf-8" }));
  return app;
}
