import { type Field, MS_PER } from "../../core/field.ts";
import { isObject } from "../../core/json.ts";
import { DEFAULT_TENANT } from "../../core/session/hold.ts";

const LONGEST_DAYS = 36_500;

export interface RetentionSettings {
  /** How long after its last record a session is deleted. */
  afterMs: number;
  /** The operator knows that the tenant's sessions include those of the command line. */
  includeCommandLine: boolean;
}

/** `90d`, or `{ after: 90d, includeCommandLine: true }`. */
export function readRetention(field: Field): RetentionSettings {
  const given = isObject(field.value) ? field.keys(["after", "includeCommandLine"]) : { after: field };
  if (!given.after) return field.fail("retention needs after, such as after: 90d.");
  const afterMs = given.after.durationMs(LONGEST_DAYS * MS_PER.d);
  return { afterMs, includeCommandLine: given.includeCommandLine?.flag() ?? false };
}

export function objectionToRetention(
  tenant: string | undefined,
  retention: RetentionSettings | undefined,
): string | undefined {
  if (tenant !== DEFAULT_TENANT || !retention || retention.includeCommandLine) return undefined;
  return (
    `The tenant ${DEFAULT_TENANT} also holds the sessions of the command line and the library, which retention would delete. ` +
    "To allow that, write retention: { after: 90d, includeCommandLine: true }. Otherwise use another tenant."
  );
}
