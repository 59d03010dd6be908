import type { Ending, WorldEvent } from "./history.ts";
import type { Scenario } from "./scenario.ts";
import { describeNode } from "./tree.ts";

export function traceOf({ files, services, ...settings }: Scenario, events: WorldEvent[]): string[] {
  return [
    `settings ${JSON.stringify(settings)}`,
    ...services.map((service) => `tool ${JSON.stringify(service)}`),
    ...[...files].map(([path, node]) => `${path} is ${describeNode(node)}`),
    ...events.map((event) => `${String(event.when).padStart(7)} ms p${event.process} ${describeEvent(event)}`),
  ];
}

export function describeEvent(event: WorldEvent): string {
  switch (event.type) {
    case "began":
      if (event.operation.kind === "calls")
        return `begins calls ${JSON.stringify(event.operation.calls.map(({ key, tool, args }) => [key, tool, args]))}`;
      return `begins ${JSON.stringify(event.operation)} in the ${event.flow} flow`;
    case "ended":
      return `ends: ${describeEnding(event.ending)}`;
    case "closed":
      return "all is at rest";
    case "fault":
      return `${event.fault.toUpperCase()} (${event.at})`;
    case "stored": {
      const { record } = event;
      const said =
        record.type === "call.settled" ? record.content.summary : record.type === "notice" && record.content.text;
      return `stores ${record.type} ${JSON.stringify(record.facts, shorten)}${said ? ` ${said}` : ""}`;
    }
    case "disk":
      return `${event.action} ${event.path}`;
    case "tool":
      return `${event.action} ${event.call} ${event.tool} ${event.id}${event.note ? ` (${event.note})` : ""}`;
    case "request":
      return `sends ${event.request.messages.length} messages; the reply is ${JSON.stringify(event.reply)}`;
    case "shown":
      return `shows ${JSON.stringify(event.text)}`;
    case "result":
      return `gives ${event.result.call} ${event.result.outcome} for ${event.key}`;
    case "answer":
      return `is told ${event.allowed ? "yes" : "no"} for ${event.call}`;
  }
}

function describeEnding(ending: Ending): string {
  if (ending.kind === "run") return `${ending.result.status} ${ending.result.error?.message ?? ""}`.trim();
  return JSON.stringify(ending.kind === "rollback" ? { ...ending.result, diff: undefined } : ending);
}

function shorten(key: string, value: unknown): unknown {
  if (
    value === undefined ||
    ["versions", "usage", "saw", "temps", "subject", "fingerprint", "openedAt", "setup"].includes(key)
  )
    return undefined;
  if (key === "mode") return Number(value).toString(8);
  return key === "hash" || key === "request" ? String(value).slice(0, 6) : value;
}
