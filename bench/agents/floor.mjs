// The least that the job takes: no validation, policy or record. Each call runs once its JSON is whole.
import { once } from "node:events";
import { request } from "node:http";
import { fileTool, INSTRUCTIONS, job } from "./job.mjs";

const { execute, ...declared } = fileTool;
const messages = [
  { role: "system", content: INSTRUCTIONS },
  { role: "user", content: job.prompt },
];

async function round() {
  const outgoing = request(`${job.url}/chat/completions`, { method: "POST" });
  const tools = [{ type: "function", function: declared }];
  outgoing.end(JSON.stringify({ model: "scripted", stream: true, messages, tools }));
  const [response] = await once(outgoing, "response");
  const [calls, results] = [[], []];
  let rest = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const events = (rest + chunk).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const part = event === "data: [DONE]" ? undefined : JSON.parse(event.slice(6)).choices[0]?.delta.tool_calls?.[0];
      if (!part) continue;
      if (part.id) calls.push({ id: part.id, type: "function", function: { name: declared.name, arguments: "" } });
      const call = calls.at(-1);
      call.function.arguments += part.function.arguments;
      // The script's files hold no braces.
      if (!part.function.arguments.endsWith("}")) continue;
      const content = await execute(JSON.parse(call.function.arguments)).catch((error) => error.message);
      results.push({ role: "tool", tool_call_id: call.id, content });
    }
  }
  messages.push({ role: "assistant", tool_calls: calls }, ...results);
  return results;
}

for (let isDone = false; !isDone; ) {
  const results = await round();
  isDone = job.state ? results.length === 0 : results.every(({ content }) => content === "ok");
}
process.exit();
