import { parseEnv } from "node:util";
import { looksSecret } from "./environment.ts";

const secretWord = /auth\b|_auth|token|passw|secret|credential|key|cert|otp|email|username/i;
/** A user name in an address, or a long run of letters and digits. */
const secretShape = /:\/\/[^/\s]*@|(?=[A-Za-z_]{0,200}\d)\w{20}/;
/** A setting with a list that goes on over several lines, or else one line. */
const statement = /^[^\n=#;]*=[ \t]*\[[^\]]*\].*|^.+/gm;

/**
 * A package manager's settings, with every line blanked that is not plainly harmless. The length stays the same.
 */
export function withoutCredentials(settings: string): string {
  return settings.replace(statement, (text) => {
    const isPlain = /^\s*([#;]|\[.*\]\s*$|[@\w.:"[\]-]+\s*=|$)/.test(text);
    // A reference such as `${NPM_TOKEN}` is not the secret itself.
    const isReference = /^[^#;=]*=\s*\$\{\w+\??\}\s*$/.test(text);
    const isHarmless =
      isPlain && !secretWord.test(text.replace(/=.*/s, (value) => (/^\s*[#;]/.test(text) ? value : "")));
    return isReference || (isHarmless && !secretShape.test(text)) ? text : "#".padEnd(Buffer.byteLength(text));
  });
}

export type Value = [name: string, value: string];

const SHORTEST_VALUE = 4;

/** What a hidden file holds that a program might print: its variables, its quoted strings and its other lines. */
export function valuesIn(name: string, text: string): Value[] {
  const variables = Object.entries(parseEnv(text) as Record<string, string>).filter(([key]) => /^[\w.-]+$/.test(key));
  const others = text
    .split(/\r?\n/)
    .filter((line) => !/^\s*(export\s+)?[\w.-]+\s*=./.test(line))
    .flatMap((line) => [line.trim(), /[:=]\s*["']?(.*?)["',\s]*$/.exec(line)?.[1] ?? ""]);
  const passwords = [...text.matchAll(/:\/\/[^/\s:@]*:([^/\s@]+)@/g)].map(([, password = ""]) => password);
  return [
    ...variables,
    ...others.map((value): Value => [name, value]),
    ...passwords.map((value): Value => ["PASSWORD", value]),
  ].filter(([, value]) => value.length >= SHORTEST_VALUE && !/^(true|false|null)$/i.test(value));
}

/** Masking `development` or `localhost` in every file that the model reads would make those files uneditable. */
export function isSecretEverywhere([name, value]: Value): boolean {
  return (
    looksSecret(name, value) ||
    secretShape.test(value.replace(/[-+/]/g, (sign) => (value.includes("://") ? sign : "_")))
  );
}
