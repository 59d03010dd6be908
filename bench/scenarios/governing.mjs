import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { median } from "../figures.mjs";
import { CLI, NODE_FLAGS, withLegato } from "../legato.mjs";
import { target, times } from "../standings.mjs";

export const title = "What the gateway and a hook add to another agent's call";

const ECHO = fileURLToPath(new URL("../mcp-echo.mjs", import.meta.url));
const RULES = `rules:
  - { id: echo, tool: mcp__up__echo, decision: allow }
  - { id: push, command: git push, decision: deny }
`;
/** An agent pauses between calls, and the gateway lets its session go meanwhile. */
const PACES = { "back to back": { calls: 500, pauseMs: 0 }, "50 ms apart": { calls: 60, pauseMs: 50 } };
const middle = (samples) => median(samples.toSorted((a, b) => a - b));

export function measure({ repeats }) {
  return withLegato({ replies: [] }, async (place) => {
    writeFileSync(join(place.workspace, "legato.yaml"), RULES);
    spawnSync("git", ["init", "--quiet"], { cwd: place.workspace });
    const rows = [...(await gatewayRows(place, repeats)), ...(await hookRows(place, repeats))];
    return rows.map(({ name, legato, bare }) => ({
      Call: name,
      "Legato, ms": legato.toFixed(2),
      "Bare, ms": bare.toFixed(2),
      ...target("At most 4 times", times(legato / bare), legato / bare <= 4),
    }));
  });
}

async function gatewayRows({ workspace, home, legato }, repeats) {
  const config = join(workspace, "servers.json");
  writeFileSync(config, JSON.stringify({ mcpServers: { up: { command: process.execPath, args: [ECHO] } } }));
  const ways = {
    bare: { name: "echo", args: [ECHO, process.execPath, ECHO] },
    legato: {
      name: "mcp__up__echo",
      args: [...NODE_FLAGS, CLI, "mcp", "--mcp-config", config, "--policy", "legato.yaml"],
    },
  };
  let count = 0;
  for (const way of Object.values(ways)) {
    way.client = new Client({ name: "bench", version: "1" }, { versionNegotiation: { mode: "auto" } });
    const how = { command: process.execPath, args: way.args, cwd: workspace, env: { HOME: home, LEGATO_HOME: home } };
    await way.client.connect(new StdioClientTransport(how));
    await way.client.listTools();
  }
  async function timesOf({ client, name }, { calls, pauseMs }) {
    const samples = [];
    while (samples.length < calls) {
      const [text, startedAt] = [`Call ${++count}`, performance.now()];
      const { content } = await client.callTool({ name, arguments: { text } });
      samples.push(performance.now() - startedAt);
      if (content[0].text !== text) throw new Error(`The call gave ${content[0].text}`);
      if (pauseMs) await sleep(pauseMs);
    }
    return samples;
  }
  const rows = [];
  for (const [pace, how] of Object.entries(PACES)) {
    const samples = { bare: [], legato: [] };
    for (let turn = 0; turn < repeats; turn++)
      for (const [name, way] of Object.entries(ways)) samples[name].push(...(await timesOf(way, how)));
    rows.push({ name: `MCP, ${pace}`, bare: middle(samples.bare), legato: middle(samples.legato) });
  }
  await Promise.all(Object.values(ways).map(({ client }) => client.close()));
  const [{ session }] = (await legato(["sessions"])).last;
  await checkRecorded(legato, session, count / 2);
  return rows;
}

async function hookRows({ workspace, home, legato }, repeats) {
  const how = { cwd: workspace, env: { HOME: home, LEGATO_HOME: home } };
  const time = (args, input) => {
    const startedAt = performance.now();
    const { status, stdout } = spawnSync(process.execPath, args, { ...how, input });
    if (status !== 0 || stdout.length > 0) throw new Error(`The hook answered ${status} ${stdout}`);
    return performance.now() - startedAt;
  };
  const samples = {};
  const add = (name, ms) => (samples[name] = [...(samples[name] ?? []), ms]);
  const empty = join(workspace, "empty.cjs");
  writeFileSync(empty, "");
  const turns = repeats * 10;
  for (let turn = 0; turn < turns; turn++) {
    add("bare", time([empty]));
    for (const [what, tool_name, tool_input] of [
      ["a command", "Bash", { command: `npm test -- ${turn}` }],
      ["an edit", "Write", { file_path: join(workspace, "a.md"), content: `${turn}` }],
    ]) {
      const event = { session_id: "bench", cwd: workspace, tool_name, tool_input, tool_use_id: `${tool_name}${turn}` };
      const hook = (hook_event_name) =>
        time([...NODE_FLAGS, CLI, "hook", "claude-code"], JSON.stringify({ ...event, hook_event_name }));
      add(`Hook, before ${what}`, hook("PreToolUse"));
      writeFileSync(join(workspace, "a.md"), `${turn}`);
      add(`Hook, after ${what}`, hook("PostToolUse"));
    }
  }
  await checkRecorded(legato, "claude-code-bench", turns * 2);
  const { bare, ...hooks } = samples;
  return Object.entries(hooks).map(([name, all]) => ({ name, legato: middle(all), bare: middle(bare) }));
}

/** A figure counts only if the journal has every call. */
async function checkRecorded(legato, session, expected) {
  const found = (await legato(["sessions", session])).last.calls.filter(({ outcome }) => outcome === "ok").length;
  if (found !== expected) throw new Error(`Expected ${expected} calls in ${session}, and found ${found}.`);
}
