import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { CLI, withLegato } from "../legato.mjs";
import { prose } from "../script.mjs";

export const title = "A response that never ends";

const event = (value) => `data: ${JSON.stringify(value)}\n\n`;
const chat = (delta) => event({ choices: [{ delta }] });
const call = (index, more) => chat({ tool_calls: [{ index, ...more }] });
const WORDS = prose(400);
const opensCall = (index) =>
  call(index, { id: `c${index}`, function: { name: "write_file", arguments: '{"content":"' } });
const moreOf = (index) => call(index, { function: { arguments: "word ".repeat(80) } });
const block = (content_block) =>
  event({ type: "content_block_start", index: 0, content_block }) + event({ type: "content_block_stop", index: 0 });

/** How each begins, what it then repeats, and its provider. */
const STREAMS = {
  text: ["", chat({ content: WORDS })],
  reasoning: ["", chat({ reasoning_content: WORDS })],
  "a tag's body": [chat({ content: '<act:write_file path="a.md">\n' }), chat({ content: WORDS })],
  "a native call's arguments": [opensCall(0), moreOf(0)],
  "a call behind an unfinished one": [opensCall(0) + opensCall(1), moreOf(1)],
  "one character an event": ["", chat({ content: "a" }) + chat({ reasoning_content: "b" })],
  "one line": ["data: ", "x".repeat(400)],
  "empty events": ["", chat({})],
  pings: ["", ": ping\n\n"],
  "opaque blocks": ["", block({ type: "redacted_thinking", data: "x".repeat(400) }), "anthropic"],
};

export async function measure() {
  const rows = [];
  for (const [kind, stream] of Object.entries(STREAMS))
    rows.push({ Endless: kind, ...(await withLegato({ replies: [] }, (place) => runAgainst(stream, place))) });
  return rows;
}

async function runAgainst([opening, repeated, provider = "compatible"], { home, workspace }) {
  const piece = Buffer.from(repeated.repeat(Math.ceil(16_000 / repeated.length)));
  function* endless() {
    yield opening;
    for (;;) yield piece;
  }
  const server = createServer((request, response) => {
    if (request.resume().method !== "POST") return response.writeHead(404).end();
    Readable.from(endless()).pipe(response.writeHead(200, { "content-type": "text/event-stream" }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = ["-m", `${provider}/scripted`, "--base-url", `http://127.0.0.1:${server.address().port}`];
  const report = 'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';
  const startedAt = performance.now();
  const child = spawn(process.execPath, ["--import", report, CLI, "run", ...model, "--mode", "edit", "Go."], {
    cwd: workspace,
    env: { HOME: home, LEGATO_HOME: home, ANTHROPIC_API_KEY: "dummy" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const [said] = await Promise.all([text(child.stderr), once(child, "close")]);
  server.close().closeAllConnections();
  const [, bound] = /(?:went past|sent more than) ([^.(]+)/.exec(said.slice(-2000)) ?? [];
  if (!bound) throw new Error(`The run was not stopped by a bound: ${said.slice(-500)}`);
  const stored = readdirSync(home).reduce((sum, name) => sum + statSync(join(home, name)).size, 0);
  return {
    "Stopped at": bound.trim(),
    Seconds: ((performance.now() - startedAt) / 1000).toFixed(1),
    "Peak memory, MB": /peak (\d+)\s*$/.exec(said)[1] / 1024,
    "Store, MB": stored / 1024 / 1024,
  };
}
