// A tool of your own that runs while the model is still writing. Only its failures cost a request.
import { createRuntime, defineTool, sqliteStore } from "legato-runtime";
import { modelOr } from "./model.mjs";

const deck = new Map([["cat", "le chat"]]);

const addCard = defineTool({
  name: "add_card",
  description: "Add a flash card to the deck.",
  inputSchema: {
    type: "object",
    properties: { front: { type: "string" }, back: { type: "string" } },
    required: ["front", "back"],
  },
  risk: "write",
  feedback: "predictable",
  body: ["back"],
  execute({ front, back }) {
    if (deck.has(front)) throw new Error(`The deck has ${front} already.`);
    deck.set(front, back.trim());
  },
});

const card = (front, back) => `<act:add_card front="${front}">${back}</act:add_card>\n`;
const { model, close } = await modelOr([
  [card("dog", "le chien"), card("cat", "le chat"), card("bird", "l'oiseau"), "I added three."],
  [card("bird", "l'oiseau"), card("horse", "le cheval"), "The deck had cat, so I added horse instead."],
]);

const store = sqliteStore(":memory:");
const runtime = createRuntime({
  model,
  store,
  tools: [addCard],
  policy: { rules: [{ id: "cards", tool: "add_card", decision: "allow" }] },
});

const run = runtime.run("Add three French flash cards about animals.");
for await (const event of run) if (event.type === "call.settled") console.log(`${event.call} ${event.outcome}`);
const { text, rounds } = await run.result;
console.log(`${text}\nRequests: ${rounds}. Deck: ${[...deck.keys()].join(", ")}.`);

await runtime.close();
await Promise.all([store.close(), close()]);
