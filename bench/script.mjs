// What the scripted model writes.

const WORDS = `the a of and to in she he it was had at by from over under river harbour letter morning window road house
  lantern winter stranger garden bridge silence rain market tower waited crossed opened carried remembered watched found
  answered turned old quiet narrow bright cold distant slowly never again before while`.split(/\s+/);

/** Exactly `bytes` of word salad in paragraphs, with the quotes and line breaks that JSON has to escape. */
export function prose(bytes, seed = 1) {
  let state = seed;
  const random = (limit) => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
  let text = "";
  while (text.length < bytes) {
    const words = Array.from({ length: 6 + random(12) }, () => WORDS[random(WORDS.length)]).join(" ");
    const sentence = `${words[0].toUpperCase()}${words.slice(1)}.`;
    text += `${random(5) === 0 ? `"${sentence}"` : sentence}${random(5) === 0 ? "\n\n" : " "}`;
  }
  return `${text.slice(0, bytes - 1)}\n`;
}

export const chapters = Array.from({ length: 10 }, (_, index) => ({
  path: `novel/${String(index + 1).padStart(2, "0")}.md`,
  content: prose(6000, index + 1),
}));

export const smallFiles = (count) =>
  Array.from({ length: count }, (_, index) => ({
    path: `part-${Math.floor(index / 100)}/${index}.txt`,
    content: prose(100, index + 1),
  }));

export const asTag = ({ path, content }) => `<act:write_file path="${path}">\n${content}</act:write_file>\n`;
export const FINISH = { call: "finish", args: { message: "Done." } };

/** One write, in the form that this contestant's prompt teaches. */
export function writeFor({ flow, dialect }, file) {
  return flow === "inline" ? asTag(file) : { call: dialect === "pi" ? "write" : "write_file", args: file };
}

/** The replies of a model that makes all its calls at once. A contestant that ends early never asks for the last. */
export function repliesWith({ flow }, pieces) {
  if (flow === "classic") return [pieces, "Done."];
  return [[...pieces, flow === "native" ? FINISH : "Done."]];
}

export function repliesFor(contestant, files) {
  const writes = files.map((file) => writeFor(contestant, file));
  return repliesWith(contestant, writes);
}
