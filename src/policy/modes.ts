/** From the strictest to the loosest. */
export const MODES = ["read-only", "ask", "edit", "auto"] as const;
export type Mode = (typeof MODES)[number];

export function isLooser(mode: Mode, than: Mode): boolean {
  return MODES.indexOf(mode) > MODES.indexOf(than);
}
