import { parseEnv } from "node:util";
import { looksSecret } from "./environment.ts";

const secretWord = /auth\b|_auth|token|pass|secret|credential|key|cert|otp|email|user/i;
/** A user name in an address, a query, or a long word that has digits or capitals in it. */
const secretShape = /[^\s"'=]@|\?\w+=|(?=[a-z_-]{0,200}[\dA-Z])[\w-]{12}|[a-z]{24}/;
/** The settings of npm, pnpm, pip and Cargo whose text is known not to be a secret. */
const textSettings = new RegExp(
  `^(${[
    "(@[\\w.-]+:)?registry|(extra-)?index(-url)?|trusted-host|find-links|replace-with|directory|protocol|default",
    "(public-)?hoist-pattern|node-linker|install-strategy|resolution-mode|package-import-method|omit|include",
    "save-prefix|save-workspace-protocol|tag|tag-version-prefix|message|access|loglevel|(use-)?node-version",
    "prefix|nodedir|(store|cache|target|virtual-store)-dir|script-shell|node-options|rustflags|linker|target",
  ].join("|")})(\\[\\])?$`,
);
/** A setting with a list that goes on over several lines, or else one line. */
const statement = /^[^\n=#;]*=[ \t]*\[[^\]]*\].*|^.+/gm;

/** A package manager's settings, with every line blanked that is not known to be harmless. The length stays the same. */
export function withoutCredentials(settings: string): string {
  return settings.replace(statement, (text) => (isHarmless(text.trim()) ? text : "#".padEnd(Buffer.byteLength(text))));
}

function isHarmless(line: string): boolean {
  if (/^(\[[\w.'"() =-]*\])?$/.test(line)) return true;
  if (/^[#;]/.test(line)) return !secretWord.test(line) && !secretShape.test(line) && !/[\d=]/.test(line);
  const [, key = "", value = ""] = /^(.*?)\s*=\s*(.*)$/s.exec(line) ?? [];
  // A reference such as `${NPM_TOKEN}` is not the secret itself.
  if (/^\$\{\w+\??\}$/.test(value)) return true;
  if (/^(true|false|\d{1,6})$/.test(value)) return /^[a-z][a-z_-]*$/.test(key) && !/pass|secret|otp|token/.test(key);
  // A host's name is no secret, however long.
  return textSettings.test(key) && !secretShape.test(value.replace(/:\/\/[\w.:-]+(?=\/|"|$)/g, ""));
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

const IN_GIT_SETTINGS = [
  // The password in a remote's address, or a token in the place of its user.
  /https?:\/\/[^/\s:@]*:([^/\s@]{8,})@/gi,
  /https?:\/\/((?=[\w.-]{0,200}\d)[\w.-]{20,})(?::[^/\s@]*)?@/gi,
  // As CI jobs sign in.
  /^[ \t]*extraheader[ \t]*=.*[ :]([^\s":]{8,})"?[ \t\r]*$/gim,
  /(?:token|(?<!ask)pass(?:word)?|secret)[ \t]*=[ \t]*"?([^\s"';$]{8,})/gi,
];

/** A repository's settings cannot be hidden, since git needs them, so the credentials in them are masked. */
export function credentialsInGitSettings(text: string): Value[] {
  return IN_GIT_SETTINGS.flatMap((form) =>
    [...text.matchAll(form)].map(([, value = ""]): Value => ["GIT_TOKEN", value]),
  );
}

/** Masking `development` or `localhost` in every file that the model reads would make those files uneditable. */
export function isSecretEverywhere([name, value]: Value): boolean {
  return looksSecret(name, value) || /(?=[A-Za-z+_-]{0,200}\d)[\w+-]{20}/.test(value);
}
