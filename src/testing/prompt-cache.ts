import type { InputUsage, Prompt, PromptBlock } from "./vendor.ts";

/** How many blocks back from a marker, itself included, Anthropic looks for an earlier entry. */
const LOOKBACK_BLOCKS = 20;
/** Real counts depend on the picture's size. */
const TOKENS_PER_IMAGE = 1000;

/** Counts a request's input, and how much of it the previous request left in the cache. */
export class PromptCache {
  private previous: (PromptBlock & { tokens: number })[] = [];

  constructor(private readonly countTokens: (text: string) => number) {}

  /** `commit` puts the request in the cache; one that is answered with an HTTP error never gets there. */
  price({ blocks, cachesByMarker }: Prompt): { usage: InputUsage; commit: () => void } {
    const { previous } = this;
    const firstNew = blocks.findIndex((block, at) => block.identity !== previous[at]?.identity);
    const shared = firstNew < 0 ? blocks.length : firstNew;
    const counted = blocks.map((block, at) => ({
      ...block,
      tokens:
        (at < shared ? previous[at]?.tokens : undefined) ??
        this.countTokens(block.text) + block.images.length * TOKENS_PER_IMAGE,
    }));
    const commit = () => {
      this.previous = counted;
    };
    const tokensIn = (count: number) => counted.slice(0, count).reduce((sum, block) => sum + block.tokens, 0);
    const total = tokensIn(blocks.length);
    if (!cachesByMarker) return { usage: { total, cacheRead: tokensIn(shared), cacheWritten: 0 }, commit };

    const isFound = (at: number) => blocks.slice(at, at + LOOKBACK_BLOCKS).some((block) => block.marked);
    const cacheRead = tokensIn(previous.findLastIndex((block, at) => at < shared && block.marked && isFound(at)) + 1);
    const cacheWritten = tokensIn(blocks.findLastIndex((block) => block.marked) + 1) - cacheRead;
    return { usage: { total, cacheRead, cacheWritten }, commit };
  }
}
