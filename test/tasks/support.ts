export const task = (prompt: string, write?: boolean) => ({ call: "task", args: { prompt, write } });

/** Replies by agent, which is known by a word in its first message. Each agent's replies go by its own turn. */
export function byAgent(scripts: Record<string, unknown[]>) {
  return ({ body }) => {
    const messages = body.messages.filter(({ role }) => role !== "system");
    const first = JSON.stringify(messages[0].content);
    const name = Object.keys(scripts).find((word) => word !== "root" && first.includes(word)) ?? "root";
    const reply = scripts[name][messages.filter(({ role }) => role === "assistant").length];
    return typeof reply === "function" ? reply() : reply;
  };
}
