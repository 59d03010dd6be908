import { invalid } from "../../core/refusals.ts";
import { oneLine } from "../../core/text.ts";
import { openApiWords } from "../../core/wording/openapi.ts";
import type { Listed } from "./listing.ts";
import { ENCODED_SLASH } from "./styles.ts";

const stepsOf = ({ path }: Listed) =>
  path
    .replace(/[?#].*/s, "")
    .split("/")
    .slice(1);

/**
 * Many servers decode a path before they route it, so `7/keys` for `/users/{id}` would call `/users/{id}/keys`, which
 * nobody has judged. Slashes cannot simply be refused, since some APIs take a file's path or a branch as an argument.
 */
export function refuseOtherRoute(url: URL, own: Listed, all: Listed[]): void {
  const sent = url.pathname.split("/").slice(-stepsOf(own).length);
  if (!sent.some((step) => ENCODED_SLASH.test(step))) return;
  const decoded = sent.flatMap((step) => step.toLowerCase().split(ENCODED_SLASH)).filter(Boolean);
  const other = all.find((each) => {
    if (each.method !== own.method || each.path === own.path) return false;
    const steps = stepsOf(each).filter(Boolean);
    const fits = (step: string, at: number) => step.includes("{") || step.toLowerCase() === decoded[at];
    return steps.length === decoded.length && steps.every(fits);
  });
  if (other) throw invalid(openApiWords.otherRoute(oneLine(`${other.method} ${other.path}`, 200)));
}
