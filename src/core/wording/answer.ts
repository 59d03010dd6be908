/** About a final answer that must match a schema. */
export const answerWords = {
  wanted: (schema: string) =>
    `End your final reply with one JSON object, and nothing after it, that matches this schema: ${schema}`,
  notJson: "no JSON object ends it",
  wrong: (problem: string) =>
    `Your final answer does not match the schema: ${problem.replace(/\.$/, "")}. Give the JSON object again.`,
};
