/**
 * Fable, Mythos, and Sonnet and Opus from 5.5 on, return what they write before a tool call as a thinking block. The name
 * may be spelt as any platform does. A Claude of no known version, such as a `-latest` alias, is taken to be new.
 */
export function hidesInterimText(model: string): boolean {
  const name = /claude[-_ .].*|\b(?:sonnet|opus|haiku)[-_ .]\d.*|\b(?:fable|mythos)[-_ .]\d.*/i.exec(model)?.[0];
  if (!name) return false;
  if (/fable|mythos/i.test(name)) return true;
  const [, major, minor = 0] = /(?<!\d)(\d{1,2})(?:[-_.](\d{1,2}))?(?!\d)/.exec(name) ?? [];
  if (major === undefined) return true;
  return Number(major) > 5 || (Number(major) === 5 && Number(minor) >= 5 && !/haiku/i.test(name));
}
