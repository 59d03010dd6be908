import type { Environment } from "../../core/environment.ts";

const secretName =
  /SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(KEY|TOKEN)S?(_|\d|$)|(^|_)(PASS|PAT|JWT|DSN|COOKIE|AUTHORIZATION)(_|$)|_(AUTH|PWD)$|^OTEL_.*_HEADERS$/i;
const secretValue =
  /:\/\/[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----|^(sk-|gh[opsu]_|github_pat_|xox[abp]-)[\w-]{16}|^Bearer /;
/** These come as a set that often holds a token, and git will not start if only the `KEY` members are missing. */
const gitSettings = /^GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+)$/;

export function looksSecret(name: string, value: string): boolean {
  return secretName.test(name) || secretValue.test(value);
}

/** Whatever a command prints goes to the model's provider, so it gets no variable that looks like a credential. */
export function withoutSecrets(env: Environment): Environment {
  return Object.fromEntries(
    Object.entries(env).filter(
      ([name, value]) => value !== undefined && !looksSecret(name, value) && !gitSettings.test(name),
    ),
  );
}

/** These name places and services that a confined command cannot reach. */
const outsideName =
  /^(LEGATO_.*|XDG_.*|SSH_.*|GPG_.*|DBUS_.*|(WAYLAND_)?DISPLAY|TE?MP(DIR)?|(OLD)?PWD|(HTTPS?|ALL|NO|FTP)_PROXY|GIT_CONFIG_.*|GIT_ASKPASS|npm_config_(cache|userconfig|(https?_|no)?proxy)|(GO(MOD)?|.*_)CACHE(_DIR|_FOLDER)?|CARGO_HOME)$/i;

export function confinedEnvironment(env: Environment): Environment {
  return Object.fromEntries(Object.entries(withoutSecrets(env)).filter(([name]) => !outsideName.test(name)));
}
