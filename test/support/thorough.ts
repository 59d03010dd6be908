/** The costliest suites run a part of their cases by default, which keeps the whole within a quarter of an hour. */
export const THOROUGH = process.env.LEGATO_TEST_THOROUGH === "1";
