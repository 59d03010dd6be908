import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { LegatoError } from "../core/errors.ts";
import { isObject } from "../core/json.ts";
import { codeOf } from "../system/errors.ts";
import { stateFolder, writePrivately } from "../system/state-folder.ts";

/** In the state folder, which no tool and no sandboxed command can read. */
export function keysFile(env: Environment): string {
  return join(stateFolder(env), "credentials.json");
}

/**
 * The environment with the saved keys added, so that they are found, masked and kept from commands as any other key is.
 * Nothing if there are none.
 */
export async function withSavedKeys(env: Environment): Promise<Environment | undefined> {
  if (!existsSync(keysFile(env))) return undefined;
  const [saved, { PRESETS }, { isServerKeyVariable, savedIn }] = await Promise.all([
    readKeys(env),
    import("../providers/presets.ts"),
    import("../providers/settings.ts"),
  ]);
  const added = PRESETS.flatMap(({ keyVariables, baseUrl }) => {
    const isSet = keyVariables.some((name) => env[name]?.trim());
    const names = [...keyVariables, ...(baseUrl ? [] : Object.keys(saved).filter(isServerKeyVariable))];
    // One that the environment overrides is still a secret, and this name has it masked.
    return names.flatMap((name) => (saved[name] ? [[isSet ? `LEGATO_SAVED_${name}` : name, saved[name]]] : []));
  });
  const variables: Environment = Object.fromEntries(added);
  return { ...env, ...variables, ...savedIn(keysFile(env), Object.keys(variables)) };
}

/** Gives what to add to the environment, for the key to be used from now on. */
export async function saveKey(env: Environment, variable: string, key: string): Promise<Environment> {
  const keys = existsSync(keysFile(env)) ? await readKeys(env) : {};
  writePrivately(keysFile(env), `${JSON.stringify({ ...keys, [variable]: key }, null, 2)}\n`);
  const { savedIn, savedNames } = await import("../providers/settings.ts");
  return { [variable]: key, ...savedIn(keysFile(env), [...savedNames(env), variable]) };
}

async function readKeys(env: Environment): Promise<Record<string, string>> {
  const file = keysFile(env);
  const { decodeText } = await import("../workspace/encoding.ts");
  let problem = "is not a JSON object of keys";
  try {
    const keys: unknown = JSON.parse(decodeText(readFileSync(file))?.text ?? "");
    if (isObject(keys) && Object.values(keys).every((key) => typeof key === "string"))
      return keys as Record<string, string>;
  } catch (error) {
    // The parser's own message would quote the file.
    if (codeOf(error)) problem = `cannot be read (${codeOf(error)})`;
  }
  throw new LegatoError("usage", `${file} ${problem}. Mend it, or delete it and start \`legato\` to save a key again.`);
}
