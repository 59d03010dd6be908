import { grouped, listOf } from "../text.ts";

export const guidanceWords = {
  heading: "Standing instructions follow. Where they differ, later ones win, and the user's request wins over all.",
  fromUser: "the user",
  /** A file cannot close its own element, and so cannot pose as another. */
  file: (from: string, text: string) =>
    `<instructions from=${JSON.stringify(from)}>\n${text.replace(/<(?=\/instructions)/gi, "&lt;")}\n</instructions>`,
  forFolder: (folder: string, file: string) =>
    `[Legato] The project has instructions for work under ${folder}/, where they win over the standing ones. The user's ` +
    `request wins over all. If you have changed something there against them, correct it. Then carry on.\n${file}`,
  tooLongForFolder: (folder: string, file: string) =>
    `[Legato] The project's instructions for work under ${folder}/ are in ${file}, which is too long to give here. Read it and follow it.`,

  skills: (skills: { name: string; description: string }[]) =>
    [
      "Skills. When one fits the task, call load_skill first and follow what it says.",
      ...skills.map(({ name, description }) => `- ${name}: ${description}`),
    ].join("\n"),
  loadSkill: "Read a skill, or a file in its folder.",
  loaded: (name: string) => `loaded ${name}`,
  folder: (path: string) => `[The skill's folder is ${path}.]`,
  entries: (names: string[]) => `[Holds: ${listOf(names) || "nothing"}]`,
  unknownSkill: (name: string, names: string[]) => `There is no skill ${name}. The skills are: ${listOf(names)}.`,
  unreadable: (file: string, cause: string) => `${file} cannot be loaded: ${cause}.`,
};

/** Why a file was not read. Users read these in warnings, and models in the results of `load_skill`. */
export const guidanceProblems = {
  missing: "there is no such file",
  outsideProject: "it is a link that leads outside the project",
  outsideSkill: "it is outside the skill's folder",
  sensitive: "it leads to a file that may hold secrets",
  brokenLink: "it is a link to nothing",
  notRegular: "it is not a regular file",
  notText: "it is not text",
  tooLong: (characters: number) => `it is over the limit of ${grouped(characters)} characters`,
  disk: (code: string) => `it cannot be read (${code})`,
};
