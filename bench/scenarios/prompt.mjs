import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { inArena } from "../arena.mjs";
import { CONTESTANTS, LEGATO_CLI } from "../contestants.mjs";
import { whole } from "../figures.mjs";
import { target } from "../standings.mjs";

const PROMPT = "Say hello.";
const MOST_TOKENS = 1500;

export const title = "The built-in prompt and tool definitions";

export async function measure() {
  const ours = ["inline", "text", "native", "classic"].map((flow) => ({
    ...LEGATO_CLI,
    name: `Legato CLI, ${flow}`,
    // The mode that offers every tool.
    flags: ["--mode", "auto", "--flow", flow],
  }));
  const rows = [];
  for (const one of [...ours, ...CONTESTANTS.filter(({ dialect }) => dialect === "pi")]) rows.push(await count(one));
  const most = rows.slice(0, ours.length).reduce((a, b) => (b.Tokens > a.Tokens ? b : a));
  const targets = Object.entries({ "as it comes": rows[0], "in every flow": most }).map(([how, { Tokens }]) =>
    target(`At most ${whole(MOST_TOKENS)} tokens, ${how}`, whole(Tokens), Tokens <= MOST_TOKENS),
  );
  return { tables: { prompt: [rows, targets] }, panels: {} };
}

function count(contestant) {
  return inArena(contestant, { replies: () => "Hello.", countTokens }, async ({ run, provider }) => {
    await run({ prompt: PROMPT, tool: "none", flags: contestant.flags }, []);
    const [{ inputTokens, tools, body }] = provider.requests;
    const taughtAsTags = [...String(body.messages[0].content).matchAll(/^(\w+)\(/gm)].map(([, name]) => name);
    return {
      Contestant: contestant.name,
      Tools: new Set([...tools, ...(contestant.side === "legato" ? taughtAsTags : [])]).size,
      Tokens: inputTokens - countTokens(PROMPT),
    };
  });
}
