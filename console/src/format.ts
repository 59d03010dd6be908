export function count(number: number): string {
  return number.toLocaleString("en");
}

export function compact(number: number): string {
  return number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

/** Who made a call, such as "an agent for ada, on behalf of c3". */
export function originText(call: {
  origin?: "model" | "agent" | "hook";
  agent?: string;
  via?: "mcp";
  user?: string | null;
  parent?: string;
}) {
  const { origin, agent, via, user, parent } = call;
  const kind = origin ? { model: "the model", agent: "an agent", hook: "a hook" }[origin] : "an unknown caller";
  const from = `${agent ?? kind}${via ? " over MCP" : ""}`;
  return `${from}${user ? ` for ${user}` : ""}${parent ? `, on behalf of ${parent}` : ""}`;
}

export function plural(number: number, noun: string): string {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function dollars(cost: number): string {
  if (cost > 0 && cost < 0.0001) return "<$0.0001";
  const maximumFractionDigits = Math.abs(cost) < 0.1 ? 4 : 2;
  return cost.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits });
}

/** What had no price is never counted as free. */
export function costText(cost: number | null | undefined, unpriced = 0): string {
  if (cost === null || cost === undefined || (unpriced > 0 && cost === 0)) return "unpriced";
  return unpriced > 0 ? `${dollars(cost)} + unpriced` : dollars(cost);
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function moment(at: number): string {
  return new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function ago(at: number): string {
  const minutes = Math.floor((Date.now() - at) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });
}

/** The first few of what may be thousands. */
export function some(names: string[], most = 6): string {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${count(names.length - most)} more` : shown;
}
