export const powerCutWords = {
  repaired: (paths: string) =>
    `Changes that had not been flushed to disk were lost or damaged, as by a power cut. Repaired from the journal: ${paths}.`,
  left: (paths: string) =>
    `These no longer hold what this session wrote, and were left as they are, since someone may have meant that: ${paths}.`,
};
