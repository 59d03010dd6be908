/** Any other variable in a program's environment may name a file to load or an option to add. */
const HARMLESS =
  /^(CI|NODE_ENV|RAILS_ENV|APP_ENV|DEBUG|VERBOSE|LOG_LEVEL|PORT|TZ|LANG|LANGUAGE|LC_[A-Z]+|TERM|COLUMNS|LINES|IFS|(NO|FORCE)_COLOR|CLICOLOR(_FORCE)?|RUST_(BACKTRACE|LOG)|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED)|CGO_ENABLED|GOOS|GOARCH)$/;

/** Variables that the shell itself obeys, or that are often exported already, so that a bare assignment counts. */
const INFLUENTIAL =
  /PATH|PAGER|EDITOR|CONFIG|PROXY|_proxy$|OPT(S|IONS|IND)$|FLAGS$|HOME$|RANDOM$|^(ENV|SHELL|VISUAL|BROWSER|TMPDIR|(OLD)?PWD|PS\d|SECONDS|LINENO|MAILCHECK|CC|CXX|TAPE|GZIP|(UN)?ZIP(INFO)?|EXECIGNORE|GLOBIGNORE|POSIXLY_CORRECT)$|^(LD_|DYLD_|GIT_|BASH|NODE_|NPM_|npm_|YARN_|PYTHON|PIP_|PERL|RUBY|JAVA|CARGO_|RUST|GO[A-Z]|XDG_|SSH_|SSL_|LESS|HIST|PROMPT_|TEXTDOMAIN|DOCKER_|AWS_|KUBE)/;

export function altersPrograms(name: string | undefined, exported: boolean): boolean {
  if (name === undefined || !/^[A-Za-z_]\w*$/.test(name)) return true;
  return !HARMLESS.test(name) && (exported || INFLUENTIAL.test(name));
}

/** Variables that a command can fill with text without assigning to them. */
export const isSetByShell = (name: string): boolean =>
  /^(_|\d+|[@*-]|BASH\w*|REPLY|OPTARG|MAPFILE|(OLD)?PWD|DIRSTACK|FUNCNAME)$/.test(name);
