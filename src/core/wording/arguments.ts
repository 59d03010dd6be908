export const argumentProblems = {
  missing: (name: string) => `${name} is required`,
  unknown: (name: string, known: string[]) =>
    `there is no argument ${name} (${known.length > 0 ? `it takes ${known.join(", ")}` : "it takes none"})`,
  wrongType: (name: string, type: string) => `${name} must be ${/^[aeio]/.test(type) ? "an" : "a"} ${type}`,
  belowMinimum: (name: string, minimum: number) => `${name} must be at least ${minimum}`,
  notAmong: (name: string, choices: unknown[]) => `${name} must be one of ${JSON.stringify(choices)}`,
  list: (problems: string[]) => `Wrong arguments: ${problems.slice(0, 8).join("; ")}.`,
};
