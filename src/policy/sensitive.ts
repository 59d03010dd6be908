import { fold } from "../core/paths.ts";

const NAMES = [
  String.raw`\.env(\.[^/]*)?`,
  String.raw`\.envrc`,
  String.raw`\.dev\.vars`,
  String.raw`\.(npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials|vault-token)`,
  "_netrc",
  String.raw`\.(ssh|aws|azure|gnupg|kube)`,
  String.raw`\.docker/config\.json`,
  String.raw`\.config/(gcloud|gh)`,
  "id_(rsa|dsa|ecdsa|ed25519)(_sk)?",
  String.raw`[^/]*\.(key|p12|pfx|ppk|jks|keystore)`,
  // Other .pem files are mostly certificates, which toolchains need.
  String.raw`(?![^/]*pub)[^/]*(key|priv)[^/]*\.pem`,
  String.raw`\.?credentials\.(json|ya?ml|toml|ini|csv|xml)`,
  String.raw`(application_default_credentials|service[-_]account([-_]key)?|client_secret[^/]*)\.json`,
];
const SENSITIVE = new RegExp(`(?:^|/)(?:${NAMES.join("|")})(?:/|$)`, "i");
const TEMPLATE = /(^|\/)\.env\.([^/]*\.)?(example|sample|template|tmpl|tpl|dist|defaults?|schema)(\.[^/]*)?$/i;
const SETTINGS = /^(legato\.yaml|\.mcp\.json|\.legato)(\/|$)/i;

/** These lists ignore case on every volume. Folding is slow, and plain names need none. */
const spell = (path: string) => (/[^ -~]/.test(path) ? fold(path) : path);

/** Files that hold secrets by convention, and whatever lies in such folders. */
export function isSensitive(path: string): boolean {
  const spelled = spell(path);
  return SENSITIVE.test(spelled) && SENSITIVE.test(spelled.replace(TEMPLATE, "$1"));
}

export function isSettingsPath(path: string): boolean {
  return SETTINGS.test(spell(path));
}
