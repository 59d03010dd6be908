import type { Field } from "../../core/field.ts";

const WEBHOOK_EVENTS = ["approval.requested", "approval.withdrawn", "call.unknown", "run.ended"] as const;
export type WebhookEvent = (typeof WEBHOOK_EVENTS)[number];

export interface WebhookSettings {
  url: string;
  secret: string;
  events: WebhookEvent[];
}

const SHORTEST_SECRET = 16;

export function readWebhook(
  field: Field,
  filled: (value: string, field: Field) => string,
  knowsVariables: boolean,
): WebhookSettings {
  const given = field.keys(["url", "secret", "events"]);
  if (!given.url || !given.secret) return field.fail("a webhook needs a url and a secret.");
  const [url, secret] = [filled(given.url.text(), given.url), filled(given.secret.text(), given.secret)];
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) given.url.fail("url must start with https:// or http://.");
  const { username, password } = new URL(url);
  if (username || password) given.url.fail("url cannot hold a user or a password. Check the signature instead.");
  // A receiver gets only the kinds that it has asked for, since it may take every message for a question.
  const events = given.events?.items().map((event) => event.choice(WEBHOOK_EVENTS)) ?? ["approval.requested"];
  if (events.length === 0) given.events?.fail(`events is empty. List some of ${WEBHOOK_EVENTS.join(", ")}.`);
  if (!knowsVariables && secret !== given.secret.text()) return { url, secret, events };
  if (/^whsec_(?![A-Za-z0-9+/]+={0,2}$)/.test(secret)) given.secret.fail("what follows whsec_ must be base64.");
  if (secret.length < SHORTEST_SECRET) given.secret.fail(`secret must have at least ${SHORTEST_SECRET} characters.`);
  return { url, secret, events };
}
