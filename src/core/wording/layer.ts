import { grouped } from "../text.ts";
import { byteSize } from "./files.ts";

export const layerProblems = {
  full: (entries: number, bytes: number) =>
    `This change was not staged: a dry run holds at most ${grouped(entries)} changed paths and ${byteSize(bytes)}. Change less, or ask the user to apply what is staged and go on from there.`,
};
