// Records the README's picture: the built terminal agent in tmux, on a scripted model.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startScriptedProvider } from "../dist/testing.js";
import { animatedSvg } from "./recording/svg.mjs";

const [COLUMNS, ROWS] = [92, 24];
const FILES = {
  "package.json": '{ "type": "module", "scripts": { "test": "node cart.test.js" } }\n',
  "cart.js":
    "export function total(items) {\n  let sum = 0;\n  for (const item of items) sum += item.price;\n  return sum;\n}\n",
  "cart.test.js":
    'import assert from "node:assert";\nimport { total } from "./cart.js";\n\nassert.equal(total([{ price: 4, quantity: 3 }]), 12);\n',
};
const FIX = `The total ignores each item's quantity.
<act:edit_file path="cart.js">
<old_text>
sum += item.price;
</old_text>
<new_text>
sum += item.price * item.quantity;
</new_text>
</act:edit_file>
<act:run_command expect="success">
npm test
</act:run_command>
The total now counts quantities, and the test passes.`;

const folder = mkdtempSync(join(tmpdir(), "legato-"));
const [shop, home] = [join(folder, "shop"), join(folder, "state")];
mkdirSync(shop);
for (const [name, text] of Object.entries(FILES)) writeFileSync(join(shop, name), text);
const replies = [[{ call: "read_file", args: { path: "cart.js" } }], FIX];
const provider = await startScriptedProvider({ replies, chunkSize: 6, delayMs: 40 });

const env = { PATH: process.env.PATH, LANG: "C.UTF-8", HOME: folder, LEGATO_HOME: home };
const server = ["-u", "-S", join(folder, "socket"), "-f", "/dev/null"];
const tmux = async (...args) => (await promisify(execFile)("tmux", [...server, ...args], { env })).stdout;

const frames = [];
/** Films until the screen shows `wanted`, and then for `holdMs` more. */
async function film(wanted, holdMs) {
  const deadline = Date.now() + 30_000;
  for (let seenAt; !seenAt || Date.now() < seenAt + holdMs; await sleep(60)) {
    const screen = await tmux("capture-pane", "-p", "-e");
    if (screen.trim() && screen !== frames.at(-1)?.screen) frames.push({ screen, time: Date.now() });
    if (screen.includes(wanted)) seenAt ??= Date.now();
    else if (Date.now() > deadline) throw new Error(`The screen never showed "${wanted}":\n${screen}`);
  }
}

async function send(text) {
  for (const word of text.split(/(?<= )/)) {
    await tmux("send-keys", "-l", word);
    await film("", 120);
  }
  await film("", 400);
  await tmux("send-keys", "Enter");
}

try {
  const cli = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
  const command = [process.execPath, cli, "-m", "compatible/scripted", "--base-url", provider.url];
  await tmux("new-session", "-d", "-x", `${COLUMNS}`, "-y", `${ROWS}`, "-c", shop, ...command);
  await film("Say what to do", 800);
  await send("Fix the failing test");
  await film("allow writes", 2200);
  await tmux("send-keys", "Enter");
  await film("npm test", 2200);
  await tmux("send-keys", "Enter");
  await film("the test passes.", 2500);
  const still = frames.length - 1;
  await send("/undo");
  await film("back", 2200);
  await tmux("send-keys", "y");
  await film("Undid", 2500);
  const svg = animatedSvg(frames, { end: Date.now(), still, columns: COLUMNS, rows: ROWS });
  writeFileSync(new URL("../docs/terminal.svg", import.meta.url), svg);
} finally {
  await tmux("kill-server");
  await provider.close();
  rmSync(folder, { recursive: true, force: true });
}
