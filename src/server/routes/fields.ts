import * as v from "valibot";
import { isObject, type JsonObject } from "../../core/json.ts";
import { LARGEST_LIMIT } from "../../core/limits.ts";
import { FLOWS } from "../../inline/flows.ts";
import { MODES } from "../../policy/modes.ts";
import { FOLDER_NAME, FOLDER_NAME_RULE, USER_NAME, USER_NAME_RULE } from "../tenants/names.ts";

export const text = (most: number) => v.pipe(v.string(), v.maxLength(most));
export const words = v.pipe(v.string(), v.regex(/\S/, "It must not be empty"));
export const count = v.pipe(v.number(), v.integer(), v.minValue(1), v.maxValue(LARGEST_LIMIT));
/** A count in a query. */
export const digits = v.pipe(
  v.string(),
  v.regex(/^[1-9]\d{0,8}$/, "It must be a whole number from 1"),
  v.transform(Number),
);
export const workspaceName = v.pipe(v.string(), v.regex(FOLDER_NAME, `A workspace is named by ${FOLDER_NAME_RULE}`));
export const userName = v.pipe(
  v.string(),
  v.check((name) => USER_NAME.test(name), `A user is named by ${USER_NAME_RULE}`),
);
/** Not `v.record`, which would take a list and turn it into an object. */
export const jsonObject = v.custom<JsonObject>(isObject, "It must be an object");

export const described = <Schema extends v.GenericSchema>(schema: Schema, description: string) =>
  v.optional(v.pipe(schema, v.description<v.InferOutput<Schema>, string>(description)));

/** The rest is checked by `checkRunSecrets`, whose messages never quote a value. */
export const SECRETS = described(
  v.custom<Record<string, string>>(isObject, "It must be an object"),
  "Names and values for the tools. They are masked, and never stored in the clear.",
);

export const CONTEXT = described(
  jsonObject,
  "For the tools and the rules. Only a service key may send it, and it is never stored in the clear.",
);

export const CHOICES = {
  model: described(
    v.pipe(text(200), v.regex(/^[\w-]+\/[!-~]+$/, "It must be provider/model")),
    "One that the tenant allows.",
  ),
  mode: described(v.picklist(MODES), "No looser than the tenant's."),
  flow: v.optional(v.picklist(FLOWS)),
  maxRounds: v.optional(count),
  maxTokens: v.optional(count),
  maxCost: described(v.pipe(v.number(), v.finite(), v.minValue(0)), "In US dollars."),
};

export const PERIOD = {
  since: described(text(40), "A day or a time in UTC, or an age such as 7d."),
  until: described(text(40), "Likewise."),
};
