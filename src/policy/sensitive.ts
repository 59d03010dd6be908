import { fold, lastNameOf } from "../core/paths.ts";

/** A file or a folder of such a name is hidden, with all that is in it. */
const NAMES = [
  String.raw`\.envs`,
  String.raw`\.dev\.vars`,
  String.raw`\.(npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials|vault-token)`,
  "_netrc",
  String.raw`\.(ssh|aws|azure|gnupg|kube)`,
  String.raw`\.docker/config\.json`,
  String.raw`\.config/(gcloud|gh)`,
  String.raw`\.(cargo|gem)/credentials`,
  "id_(rsa|dsa|ecdsa|ed25519)(_sk)?",
  String.raw`[^/]*\.(key|p12|pfx|ppk|jks|keystore)`,
  // Other .pem files are mostly certificates, which toolchains need.
  String.raw`(?![^/]*pub)[^/]*(key|priv)[^/]*\.pem`,
  String.raw`\.?credentials\.(json|ya?ml|toml|ini|csv|xml)`,
  String.raw`(application_default_credentials|service[-_]?account([-_]?key)?|client_secret[^/]*)\.json`,
];
const STAGE = "(local|dev|development|test|testing|qa|uat|ci|stage|staging|preview|prod|production|live|secrets?)";
/** Only a file of such a name is hidden, since `com.acme.env` may be a folder of source. */
const FILE_NAMES = [
  String.raw`.+\.env([._-]${STAGE})*`,
  String.raw`env(\.${STAGE})+`,
  String.raw`\.(flaskenv|renviron|secrets|dev\.vars\..+)`,
  String.raw`\.(my\.cnf|pg_service\.conf|s3cfg|boto|dockercfg|terraformrc|sentryclirc|authinfo|vault[-_]pass(word)?)`,
  String.raw`\.?secrets\.toml|secrets?(\.auto)?\.tfvars|credentials\.tfrc\.json`,
  String.raw`kubeconfig|.+\.(kubeconfig|tfstate|kdbx|p8)`,
  String.raw`id_(rsa|dsa|ecdsa|ed25519)[-_][\w-]+`,
  String.raw`.*firebase-adminsdk.*\.json`,
];
const SENSITIVE = new RegExp(`(?:^|/)(?:${NAMES.join("|")})(?:/|$)`, "i");
const SENSITIVE_FILE = new RegExp(`^(?:${FILE_NAMES.join("|")})$`, "is");
/** `.env`, `.env.local`, `.env-prod`, `.envrc` and so on, as a file or as a folder. */
const DOT_ENV = /(?<=^|\/)\.env(rc)?([-_.\d ][^/]*)?(?=\/|$)/gi;
const BLANK = "(example|sample|template|tmpl|tpl|dist|defaults?|schema)";
const TEMPLATE = new RegExp(
  String.raw`^\.(env(rc)?|dev\.vars)([-_.].*)?[-_.]${BLANK}([-_.].*)?$|(^|[-_.])${BLANK}\.env$|^\.env\.d\.ts$`,
  "i",
);
/** What people, editors and merge tools add to the name of a copy. */
const BACKUP = /(~|\.(bak|bkp|backup|old|orig|save|tmp|copy|sw[n-p]|\d+)|[-_](bak|backup|old)| copy( \d+)?| \(\d+\))$/i;
const SETTINGS = /^(legato\.(yaml|lock)|\.mcp\.json|\.legato)(\/|$)/i;
/** Other agents' settings, which hold the hooks by which Legato governs them. */
export const AGENT_SETTINGS = [
  ".claude/settings.json",
  ".claude/settings.local.json",
  ".gemini/settings.json",
  ".gemini/settings.local.json",
  ".codex/hooks.json",
  ".codex/config.toml",
];

/** These lists ignore case on every volume. Folding is slow, and plain names need none. */
const spell = (path: string) => (/[^ -~]/.test(path) ? fold(path) : path);

/** Whether a folder stands at a path. It is asked only about the few names for which that matters. */
export type IsFolder = (path: string) => boolean;

/** Files that hold secrets by convention, their backups, and whatever lies in such folders. */
export function isSensitive(path: string, isFolder: IsFolder = () => false): boolean {
  const spelled = spell(path);
  const name = lastNameOf(spelled);
  const folder = spelled.slice(0, spelled.length - name.length);
  if (isSensitiveAs(spelled, isFolder)) return true;
  const isSensitiveFile =
    isSensitiveFileName(name) ||
    originalsOf(name).some((original) => isSensitiveFileName(original) || isSensitiveAs(folder + original, isFolder));
  return isSensitiveFile && !isFolder(path);
}

export function isSettingsPath(path: string): boolean {
  const spelled = spell(path).toLowerCase();
  return SETTINGS.test(spelled) || AGENT_SETTINGS.some((name) => spelled === name || spelled.endsWith(`/${name}`));
}

function isSensitiveFileName(name: string): boolean {
  return SENSITIVE_FILE.test(name) && !TEMPLATE.test(name);
}

function isSensitiveAs(path: string, isFolder: IsFolder): boolean {
  if (SENSITIVE.test(path)) return true;
  if (!/\.env/i.test(path)) return false;
  return [...path.matchAll(DOT_ENV)].some(({ 0: name, index }) => {
    const place = path.slice(0, index + name.length);
    return !(place === path && TEMPLATE.test(name)) && !isPythonEnvironment(place, isFolder);
  });
}

function isPythonEnvironment(folder: string, isFolder: IsFolder): boolean {
  const has = (name: string) => isFolder(`${folder}/${name}`);
  return isFolder(folder) && (has("conda-meta") || (has("bin") && has("lib")) || (has("Scripts") && has("Lib")));
}

/** The names that a file may be a backup of: `a.env.bak~` gives `a.env.bak` and `a.env`. */
function originalsOf(name: string): string[] {
  const original = /^#(.+)#$/.exec(name)?.[1] ?? name.replace(BACKUP, "");
  if (original === name) return [];
  // Vim puts a dot before the name of a swap file.
  const undotted = /^\..+\.sw[n-p]$/.test(name) ? [original.slice(1)] : [];
  return [original, ...undotted, ...originalsOf(original)];
}
