import { messageOf } from "../../core/errors.ts";
import { dollars } from "../../core/price.ts";
import { didYouMean } from "../../core/suggestion.ts";
import { listOf } from "../../core/text.ts";
import { PRESETS } from "../../providers/presets.ts";
import { knownPrice, PRICES_AS_OF } from "../../providers/prices.ts";
import { probeEndpoint } from "../../providers/probe.ts";
import { findKey, parseModelId } from "../../providers/settings.ts";
import { priceList } from "../../runtime/budget.ts";
import type { SettingsLayer } from "../../settings/index.ts";
import type { Host } from "../host.ts";
import type { Settings } from "../settings.ts";
import { attempted, type Finding } from "./finding.ts";

export function checkModel(host: Host, settings: Settings, layers: SettingsLayer[], signal: AbortSignal) {
  return attempted("model", async () => {
    const { model, baseUrl, fallback = [] } = settings;
    if (model === undefined) return [noModel(host)];
    const key = checkKey(host, model, baseUrl);
    const endpoint: Finding[] =
      key.status === "ok"
        ? await attempted("endpoint", async () => [await checkEndpoint(host, model, baseUrl, signal)])
        : [{ check: "endpoint", status: "skip", message: "Not asked, for want of a key." }];
    const others = fallback.filter((other) => other !== model);
    return [
      { check: "model", status: "ok", message: others.length > 0 ? `${model}, then ${listOf(others)}` : model },
      key,
      // A run does not start unless its fallbacks have their keys too.
      ...others.map((other) => checkKey(host, other)).filter(({ message }) => message !== key.message),
      ...endpoint,
      ...[model, ...others].map((id) => checkPrice(id, layers)),
    ];
  });
}

function noModel({ env }: Host): Finding {
  const keyed = PRESETS.filter(({ keyVariables }) => keyVariables.some((name) => env[name]?.trim()));
  const hint = keyed.length > 0 ? ` There are keys for ${listOf(keyed.map(({ name }) => `${name}/`))}.` : "";
  const message = `No model is chosen, so no key or endpoint was checked. Give -m provider/model, or set LEGATO_MODEL.${hint}`;
  return { check: "model", status: "warn", message };
}

function checkKey({ env }: Host, id: string, baseUrl = ""): Finding {
  const { preset } = parseModelId(id);
  try {
    const { key, source } = findKey(preset, undefined, env, URL.canParse(baseUrl) ? new URL(baseUrl) : undefined);
    return {
      check: "key",
      status: "ok",
      message: key
        ? source in env
          ? `${source} is set.`
          : `It is saved in ${source}.`
        : `${source} is not set, and is optional.`,
    };
  } catch (error) {
    return { check: "key", status: "fail", message: messageOf(error) };
  }
}

async function checkEndpoint({ env }: Host, id: string, baseUrl: string | undefined, signal: AbortSignal) {
  const found = (status: Finding["status"], message: string): Finding => ({ check: "endpoint", status, message });
  const probe = await probeEndpoint(id, { baseUrl, env }, signal);
  if ("problem" in probe) return found("fail", probe.problem);
  const { address, models } = probe;
  const { preset, model } = parseModelId(id);
  if (!models) return found("ok", `${address} answers. It lists no models, so the name was not checked.`);
  const isListed = models.some((name) => name.replace(/(:latest|-\d{8})$/, "") === model || name === model);
  if (isListed) return found("ok", `${address} answers, and lists ${model}.`);
  if (preset.name === "ollama")
    return found("fail", `${address} does not have ${model}. Run \`ollama pull ${model}\`.`);
  // Lists leave out aliases, and some servers take any name.
  const remedy = didYouMean(model, models) ?? "Check the name, unless it is an alias.";
  return found("warn", `${address} answers, but does not list ${model}. ${remedy}`);
}

function checkPrice(id: string, layers: SettingsLayer[]): Finding {
  const price = priceList(layers)(id);
  if (price) {
    const source = JSON.stringify(price) === JSON.stringify(knownPrice(id)) ? `as of ${PRICES_AS_OF}` : "from settings";
    const message = `${id}: ${dollars(price.input)} in and ${dollars(price.output)} out for a million tokens, ${source}.`;
    return { check: "price", status: "ok", message };
  }
  const isLimited = layers.some(({ budgets }) => budgets.limits.some(({ measure }) => measure === "cost"));
  const effect = isLimited ? "your cost budget refuses every run" : "cost cannot be shown or limited";
  const remedy = `Add prices: { "${id}": { input: …, output: … } } to your settings, in dollars for a million tokens.`;
  return {
    check: "price",
    status: isLimited ? "fail" : "warn",
    message: `${id} has no price, so ${effect}. ${remedy}`,
  };
}
