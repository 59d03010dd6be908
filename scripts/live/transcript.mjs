/** A session's exported records as text: what the model was told, and what it wrote, word for word. */
export function transcriptOf(records) {
  return records.map(entryOf).join("");
}

function entryOf({ type, facts, content }) {
  switch (type) {
    case "run.started":
      return `--- user\n${[content.surroundings, content.prompt].filter(Boolean).join("\n")}\n`;
    case "round.started":
      return `${content.receipts.map(({ text }) => `--- Legato\n${text}\n`).join("")}--- model\n`;
    case "call.received":
      return content.said.map(textOf).join("");
    case "round.ended":
      return `${content.said.map(textOf).join("")}\n--- stop: ${facts.stop}\n`;
    case "run.ended":
      return `--- ${facts.status}${content.error ? `: ${content.error.message}` : ""}\n`;
    default:
      return "";
  }
}

const textOf = (piece) => (piece.type === "call" ? `[call ${piece.name} ${piece.arguments}]\n` : (piece.text ?? ""));
