export type GitEntry = [key: string, value: string];

/** Git has too many settings that name a program to list them, so these are the ones known not to. */
const harmlessKeys = new RegExp(
  `^(${[
    "core\\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)",
    "core\\.(autocrlf|safecrlf|eol|quotepath|abbrev|whitespace|longpaths|sparsecheckout|sparsecheckoutcone)",
    "(user|author|committer)\\.(name|email)",
    "extensions\\.(objectformat|refstorage|worktreeconfig)",
    "branch\\..+\\.(merge|rebase|description)",
    "remote\\..+\\.(fetch|push|tagopt|prune|mirror|promisor|partialclonefilter)",
    "submodule\\.(.+\\.)?(active|branch)",
    "(color|advice)\\..+",
    "init\\.defaultbranch|pull\\.(rebase|ff)|push\\.(default|autosetupremote|followtags)|fetch\\.prune",
    "merge\\.(ff|conflictstyle)|rebase\\.(autosquash|autostash)|rerere\\.enabled|diff\\.(renames|algorithm)",
    "gc\\.auto|index\\.sparse|lfs\\.repositoryformatversion",
  ].join("|")})$`,
);
const addressKeys = /^(remote\..+\.(url|pushurl)|submodule\..+\.url|branch\..+\.(remote|pushremote))$/;
/** An option, or an address that git hands to a helper program. */
const unsafeAddress = /^-|^[\w+.-]*::|^(?!(https?|ssh|git|file):)[\w+.-]+:\/\/|^ssh:\/\/-/;

/** Whether a setting is known not to make git run a program. */
export function isHarmless([key, value]: GitEntry): boolean {
  if (key === "commit.gpgsign" || key === "tag.gpgsign") return value === "false";
  return addressKeys.test(key) ? !unsafeAddress.test(value) : harmlessKeys.test(key);
}
