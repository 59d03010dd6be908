import { createRequire } from "node:module";

interface Semver {
  coerce(version: string, options: { includePrerelease: boolean }): { compare(other: unknown): number } | null;
}

/** Such as `2`, `v2.1` or `2.0.0-beta.1`, but not a date such as `2026-03-01`. */
const LIKE_SEMVER = /^v?\d+(?:\.\d+\.\d+(?:[-+].+)?|(?:\.\d+)?(?:-[a-z].*)?)$/i;

/** By semver, so that a release comes after its prereleases. Other versions go by their text, numbers by value. */
export function compareVersions(a: string, b: string): number {
  const { coerce }: Semver = createRequire(import.meta.url)("semver");
  const [first, second] = [a, b].map(
    (version) => LIKE_SEMVER.test(version) && coerce(version, { includePrerelease: true }),
  );
  return (first && second && first.compare(second)) || a.localeCompare(b, "en", { numeric: true });
}
