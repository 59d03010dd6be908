/** Stands in for a model. `text` is all that it has been told since it last spoke. */
export function scriptedAgent({ text }) {
  const [order] = /\b[A-Z]-\d{4}\b/.exec(text) ?? [];
  const [, item] = /"item":\s*"([^"]+)"/.exec(text) ?? [];
  if (/"refunded"/.test(text)) return `Good news: order ${order} has been refunded.`;
  if (/is the same call/.test(text)) return "That refund is still waiting for our finance team.";
  if (/has no order|refunded already|denied|declined/i.test(text)) return "I am sorry, I could not make that refund.";
  if (item) return `You have one order, ${order}: ${item}.`;
  if (/\b(open|hours)\b/i.test(text)) return "We are open from nine to five.";
  if (/\brefund\b/i.test(text) && order) return ["I will ask for that refund.", { call: "refund", args: { order } }];
  return ["Let me look.", { call: "list_orders", args: {} }];
}
