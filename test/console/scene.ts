import { edit, untilHangUp, write } from "../support/harness.ts";

export const PROMPT = "Add retries with backoff to the webhook sender, and document them";

export const FILES = {
  "src/send.ts":
    'import { sign } from "./sign.ts";\n\nexport async function send(url: string, body: string) {\n  const headers = sign(body);\n  return fetch(url, { method: "POST", headers, body });\n}\n',
  "src/config.ts": "export const config = {\n  timeoutMs: 10_000,\n};\n",
  "README.md": "# Webhooks\n\nEach event is sent once.\n",
  "CHANGELOG.md": "# Changes\n\n## Unreleased\n",
};

const BACKOFF = `/** Doubles each time, with jitter, up to a minute. */
export function waitMs(attempt: number): number {
  const ceiling = Math.min(60_000, 500 * 2 ** attempt);
  return ceiling / 2 + Math.random() * (ceiling / 2);
}

export function mayRetry(status: number): boolean {
  return status === 429 || status >= 500;
}
`;

const TEST = `import { expect, test } from "vitest";
import { mayRetry, waitMs } from "../src/backoff.ts";

test("never waits more than a minute", () => {
  expect(waitMs(20)).toBeLessThanOrEqual(60_000);
});
`;

/** A scripted model that edits a small project, gets one edit wrong, is cut off, and puts it right. */
export const REPLIES = [
  [
    "The sender gives up after one attempt. I'll add a backoff module, use it in send(), and retry only on 429 and 5xx, since any other refusal would just be repeated.\n",
    write("src/backoff.ts", BACKOFF),
    edit(
      "src/send.ts",
      'import { sign } from "./sign.ts";',
      'import { mayRetry, waitMs } from "./backoff.ts";\nimport { sign } from "./sign.ts";',
    ),
    "\nNext, a test for the ceiling, and a setting for the number of attempts.\n",
    write("test/backoff.test.ts", TEST),
    edit("src/config.ts", "  timeout: 10_000,", "  timeout: 10_000,\n  attempts: 5,"),
    '<act:write_file path="docs/retries.md">\n# Retries\n\nA delivery that fails is',
    untilHangUp,
  ],
  [
    "The setting is called timeoutMs, so that edit found nothing to replace. I'll redo it and finish the docs.\n",
    edit("src/config.ts", "  timeoutMs: 10_000,", "  timeoutMs: 10_000,\n  attempts: 5,"),
    write(
      "docs/retries.md",
      "# Retries\n\nA delivery that gets 429 or 5xx is tried up to five times.\nThe wait doubles each time, up to a minute.\n",
    ),
    edit("README.md", "Each event is sent once.", "A failed delivery is [retried](docs/retries.md)."),
    "\nThe backoff, its test and the docs are in place.",
  ],
];

export const PRICES = { "compatible/scripted": { input: 3, output: 15 } };
