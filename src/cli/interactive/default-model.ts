import { existsSync } from "node:fs";
import { parseDocument } from "yaml";
import type { Environment } from "../../core/environment.ts";
import { userFile } from "../../settings/places.ts";
import { writePrivately } from "../../system/state-folder.ts";
import { plainText, readInputFile } from "../../workspace/input-files.ts";

/** Sets the model in the user's settings file, keeping the rest of it and its comments. Gives the file's path. */
export function saveDefaultModel(env: Environment, { model, baseUrl }: { model: string; baseUrl?: string }): string {
  const file = userFile(env);
  const document = parseDocument(existsSync(file) ? plainText(readInputFile(file), file) : "");
  document.set("model", model);
  if (baseUrl) document.set("baseUrl", baseUrl);
  else document.delete("baseUrl");
  writePrivately(file, document.toString());
  return file;
}
