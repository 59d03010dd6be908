/** What the model is told when a provider refuses part of the conversation. The user is shown the same notices. */
export const withheldWords = {
  image: "[Image left out: the provider refused it. You cannot see it.]",
  text: "[Left out: the provider refused a request that held this.]",
  images: (count: string, cause: string) => `The request goes again without ${count}. ${cause}`,
  reasoning: (cause: string) => `The request goes again without the model's earlier reasoning. ${cause}`,
  /** The provider's words are not repeated, since they may quote the very text that it refuses. */
  texts: (count: string) => `The conversation goes on without ${count} of a request that the provider refused.`,
};

export const schemaWords = {
  variants: (variants: string[]) => `Give the arguments of one of these forms (? is optional): ${variants.join(" | ")}`,
};

/** History may hold another model's tags, and a model that copied them could lose its calls. */
export const ONLY_FUNCTION_CALLS = "Make every call as a function call, never as a tag in your text.";
