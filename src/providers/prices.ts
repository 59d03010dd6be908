import type { Price, Rates } from "../core/price.ts";

/** When the table was last checked. Each vendor's rows carry the date of their own source. */
export const PRICES_AS_OF = "2026-12-25";

/** Dollars for a million tokens at the standard tier. A cache write is the five-minute kind, which Legato asks for. */
type Row = [input: number, output: number, cacheRead?: number, cacheWrite?: number];

function rates([input, output, cacheRead, cacheWrite]: Row): Rates {
  return { input, output, ...(cacheRead && { cacheRead }), ...(cacheWrite && { cacheWrite }) };
}

const flat = (...row: Row): Price => rates(row);
const tiered = (row: Row, tokens: number, above: Row): Price => ({ ...rates(row), above: { tokens, ...rates(above) } });

interface PriceList {
  asOf: string;
  source: string;
  models: Record<string, Price>;
  /** Prices that the vendor has announced for a later day. */
  coming?: { from: string; models: Record<string, Price> };
}

const CATALOGUE = { asOf: "2026-12-11", source: "https://www.npmjs.com/package/@earendil-works/pi-ai/v/1.10.0" };

// Most rows were also compared with https://platform.claude.com/docs/en/about-claude/pricing.
const anthropic: PriceList = {
  ...CATALOGUE,
  models: {
    "claude-fable-5-2": flat(8, 40, 0.2, 10),
    "claude-fable-5-1": flat(10, 50, 0.25, 12.5),
    "claude-fable-5": flat(10, 50, 1, 12.5),
    "claude-opus-5-5": flat(4, 20, 0.2, 5),
    "claude-opus-5": flat(5, 25, 0.5, 6.25),
    "claude-opus-4-8": flat(5, 25, 0.5, 6.25),
    "claude-opus-4-7": flat(5, 25, 0.5, 6.25),
    "claude-opus-4-6": flat(5, 25, 0.5, 6.25),
    "claude-opus-4-5": flat(5, 25, 0.5, 6.25),
    "claude-sonnet-5-5": flat(2, 10, 0.1, 2.5),
    "claude-sonnet-5": flat(2, 10, 0.2, 2.5),
    "claude-sonnet-4-6": flat(3, 15, 0.3, 3.75),
    "claude-haiku-5-5": tiered([0.1, 0.5, 0.01, 0.125], 100_000, [0.5, 2.5, 0.05, 0.625]),
    "claude-haiku-4-5": flat(1, 5, 0.1, 1.25),
  },
};

// The vendor's model pages give input and output. The cache rates are from two resellers that quote its list price:
// https://docs.apiyi.com/news/claude-5-6-launch.md and https://docs.laozhang.ai/en/api-capabilities/claude-opus-5-6.
const anthropicNewest: PriceList = {
  asOf: "2026-12-22",
  source: "https://platform.claude.com/docs/zh-CN/models/opus-5-6/overview",
  models: {
    "claude-opus-5-6": flat(4, 20, 0.2, 5),
    "claude-sonnet-5-6": flat(2, 10, 0.1, 2.5),
  },
};

const openai: PriceList = {
  ...CATALOGUE,
  models: {
    "gpt-6.3-astra": tiered([8, 40, 0.4, 10], 272_000, [16, 60, 0.8, 20]),
    "gpt-6.2-astra": tiered([8, 40, 0.4, 10], 272_000, [16, 60, 0.8, 20]),
    "gpt-6.2-sol": tiered([2, 10, 0.1, 2.5], 272_000, [4, 15, 0.2, 5]),
    "gpt-6.1-sol": tiered([2, 10, 0.1, 2.5], 272_000, [4, 15, 0.2, 5]),
    "gpt-6.1-terra": tiered([1, 5, 0.05, 1.25], 272_000, [2, 7.5, 0.1, 2.5]),
    "gpt-6-astra": tiered([10, 50, 1, 12.5], 272_000, [20, 75, 2, 25]),
    "gpt-6-sol": tiered([2, 10, 0.2, 2.5], 272_000, [4, 15, 0.4, 5]),
    "gpt-6-luna": tiered([0.1, 0.5, 0.01, 0.125], 272_000, [0.2, 0.75, 0.02, 0.25]),
    "gpt-5.6-sol": tiered([4, 20, 0.4, 5], 272_000, [8, 30, 0.8, 10]),
    "gpt-5.6-terra": tiered([2, 12, 0.2, 2.5], 272_000, [4, 18, 0.4, 5]),
    "gpt-5.6-luna": tiered([0.2, 1.2, 0.02, 0.25], 272_000, [0.4, 1.8, 0.04, 0.5]),
    "gpt-5.5": tiered([5, 30, 0.5], 272_000, [10, 45, 1]),
    "gpt-5.5-pro": tiered([30, 180], 272_000, [60, 270]),
    "gpt-5.4": tiered([2.5, 15, 0.25], 272_000, [5, 22.5, 0.5]),
    "gpt-5.4-pro": tiered([30, 180], 272_000, [60, 270]),
    "gpt-5.4-mini": flat(0.75, 4.5, 0.075),
    "gpt-5.4-nano": flat(0.2, 1.25, 0.02),
    "gpt-5.3-codex": flat(1.75, 14, 0.175),
    "gpt-5.2": flat(1.75, 14, 0.175),
    "gpt-5.1": flat(1.25, 10, 0.125),
    "gpt-5": flat(1.25, 10, 0.125),
    "gpt-5-mini": flat(0.25, 2, 0.025),
    "gpt-5-nano": flat(0.05, 0.4, 0.005),
    "gpt-4.1": flat(2, 8, 0.5),
    "gpt-4.1-mini": flat(0.4, 1.6, 0.1),
    "gpt-4o": flat(2.5, 10, 1.25),
    "gpt-4o-mini": flat(0.15, 0.6, 0.075),
    o3: flat(2, 8, 0.5),
  },
};

const google: PriceList = {
  ...CATALOGUE,
  models: {
    "gemini-4-argon": flat(4, 20, 0.2),
    "gemini-4-carbon": flat(4, 20, 0.2),
    "gemini-4-neon": flat(3, 15, 0.15),
    "gemini-4-hydrogen": flat(1.5, 7.5, 0.075),
    "gemini-3.8-flash": flat(0.75, 3.75, 0.075),
    "gemini-3.7-flash": flat(0.75, 3.75, 0.075),
    "gemini-3.6-flash": flat(0.75, 3.75, 0.075),
    "gemini-3.5-flash": flat(1.5, 9, 0.15),
    "gemini-3.5-flash-lite": flat(0.3, 2.5, 0.03),
    "gemini-3.1-pro-preview": tiered([2, 12, 0.2], 200_000, [4, 18, 0.4]),
    "gemini-3.1-flash-lite": flat(0.25, 1.5, 0.025),
    "gemini-3-flash-preview": flat(0.5, 3, 0.05),
    "gemini-2.5-flash": flat(0.3, 2.5, 0.03),
    "gemini-2.5-flash-lite": flat(0.1, 0.4, 0.01),
  },
  // From https://www.npmjs.com/package/@pydantic/genai-prices/v/0.1.13, of 2026-10-15.
  coming: {
    from: "2027-01-01",
    models: {
      "gemini-3.8-flash": flat(1.5, 7.5, 0.15),
      "gemini-3.7-flash": flat(1.5, 7.5, 0.15),
      "gemini-3.6-flash": flat(1.5, 7.5, 0.15),
    },
  },
};

// Peak rates, as on https://api-docs.deepseek.com/quick_start/pricing. Off peak the bill is half, so a budget errs early.
const deepseek: PriceList = {
  ...CATALOGUE,
  models: {
    "deepseek-flash": flat(0.3, 1.2, 0.006),
    "deepseek-v4-flash": flat(0.3, 1.2, 0.006),
    "deepseek-v4-pro": flat(1.32, 3.96, 0.044),
  },
};

const glm: PriceList = {
  ...CATALOGUE,
  models: {
    "glm-5.4": flat(1.4, 4.4, 0.26),
    "glm-5.3": flat(1.4, 4.4, 0.26),
    "glm-5.3-flash": flat(0.15, 0.5, 0.03),
    "glm-5.2": flat(1.4, 4.4, 0.26),
    "glm-5-turbo": flat(1.2, 4, 0.24),
    "glm-4.7": flat(0.6, 2.2, 0.11),
  },
};

const kimi: PriceList = {
  ...CATALOGUE,
  models: {
    "kimi-k3.1-pro": flat(2, 10, 0.2),
    "kimi-k3": flat(3, 15, 0.3),
    "kimi-k2.7-code": flat(0.95, 4, 0.19),
    "kimi-k2.7-code-highspeed": flat(1.9, 8, 0.38),
    "kimi-k2.6": flat(0.95, 4, 0.16),
  },
};

// The international endpoint, with its implicit cache.
const qwen: PriceList = {
  asOf: "2026-10-23",
  source: "https://github.com/anomalyco/models.dev/tree/0bb4ccbe90e2/providers/alibaba/models",
  models: {
    "qwen3.8-max": flat(2, 6, 0.25),
    "qwen3.8-flash": flat(0.15, 0.47, 0.016),
  },
};

/** Only where OpenRouter lists the vendor's own price. For open models, the price depends on the host that it picks. */
const openrouter: PriceList = {
  ...CATALOGUE,
  models: Object.fromEntries([
    ...Object.entries(anthropic.models).map(([name, price]) => [
      `anthropic/${name.replace(/(\d)-(\d)$/, "$1.$2")}`,
      price,
    ]),
    ...Object.entries(openai.models)
      .filter(([name]) => /^gpt-(6|5\.[1-5])/.test(name))
      .map(([name, price]) => [`openai/${name}`, price]),
  ]),
};

const LISTS: [provider: string, list: PriceList][] = [
  ["anthropic", anthropicNewest],
  ...Object.entries({ anthropic, openai, google, deepseek, glm, kimi, qwen, openrouter }),
];
const SNAPSHOT_DATE = /-20\d\d(-?)(0[1-9]|1[0-2])\1[0-3]\d$/;
/** It never had the price of its family. */
const ODD_SNAPSHOT = "gpt-4o-2024-05-13";

/** The list price of exactly this `provider/model`, or of the model that it is a dated snapshot of. */
export function knownPrice(modelId: string, now = Date.now()): Price | undefined {
  const [, provider = "", model = ""] = /^([^/]+)\/(.+)$/.exec(modelId) ?? [];
  // Ollama passes these on to its paid service.
  if (provider === "ollama") return /[:-]cloud$/.test(model) ? undefined : flat(0, 0);
  if (model === ODD_SNAPSHOT) return undefined;
  const name = model.replace(SNAPSHOT_DATE, "");
  const [, list] = LISTS.find(([owner, { models }]) => owner === provider && Object.hasOwn(models, name)) ?? [];
  const isDue = list?.coming && now >= Date.parse(list.coming.from);
  return (isDue ? list.coming?.models[name] : undefined) ?? list?.models[name];
}
