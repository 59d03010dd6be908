/**
 * Stored with each run. Raise it with any change to what the core tells a model, or to which replies may end a run, so
 * that a replay does not hold the new wording against older sessions. The first release stored none.
 */
export const REVISION = 4;
