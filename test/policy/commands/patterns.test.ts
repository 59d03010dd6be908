import { expect, test } from "vitest";
import {
  analyseCommand,
  grantPattern,
  mayMatch,
  patternProblem,
  surelyMatches,
} from "../../../src/policy/commands/index.ts";

const partsOf = (command: string) => analyseCommand(command).parts;
const caught = (pattern: string, command: string) => partsOf(command).some((part) => mayMatch(pattern, part));
const covered = (patterns: string[], command: string) =>
  partsOf(command).every(
    (part) => patterns.some((pattern) => surelyMatches(pattern, part)) && part.writes.length === 0,
  );

test.each(["look | filter", "look 2>&1", 'look "a; wipe"'])("%j is allowed", (command) => {
  expect(covered(["look", "filter"], command)).toBe(true);
  expect(caught("wipe", command)).toBe(false);
});

test.each(["look && wipe", "look $(wipe)", "look\nwipe"])("%j is denied", (command) => {
  expect(caught("wipe", command)).toBe(true);
});

test("a lone wildcard stands for options too, but not for nothing", () => {
  expect(["curl --url=a.example", "curl a.example", "curl"].map((command) => caught("curl *", command))).toEqual([
    true,
    true,
    false,
  ]);
});

test("syntax that cannot be analysed says so", () => {
  expect(analyseCommand('look "a').unanalysable).toMatch(/cannot be parsed: unterminated/);
});

test.each(["CI=1 vcs push", "timeout 5 vcs push", "vcs -C sub push", "sh -c 'vcs push'"])("%j asks", (command) => {
  expect(caught("vcs push", command)).toBe(true);
});

test("a timed command is allowed, and one that changes PATH is not", () => {
  expect(covered(["look"], "timeout 5 look")).toBe(true);
  expect(covered(["look"], "PATH=./bin look")).toBe(false);
});

test("a grant covers more arguments, but no other subcommand and no redirect", () => {
  const grant = grantPattern(partsOf("vcs diff")[0]);
  expect(grant).toBe("vcs diff");
  expect(covered([grant], "vcs diff a.ts")).toBe(true);
  expect(covered([grant], "vcs difftool")).toBe(false);
  expect(partsOf("vcs diff > protected.txt")).toMatchObject([{ words: ["vcs", "diff"], writes: ["protected.txt"] }]);
});

test.each([
  ["git push", "/usr/bin/git push", true],
  ["git push", "git -c x=y -C sub push origin", true],
  ["git push", "git $VERB", true],
  ["git push", "echo push | xargs git", true],
  ["git push", 'sh -c "git push $REMOTE"', true],
  ["git push", "echo 'git push' | sh", true],
  ["git push", "sudo -u root env A=1 git push", true],
  ["git push", "alias p='git push'", true],
  ["git push", "git commit -m push", false],
  ["git push", 'git commit -m "$MESSAGE"', false],
  ["git push", "git --no-pager log --grep push", false],
  ["git push", 'git -C "$DIR" status', false],
  ["git push", "echo git push", false],
  ["vcs push", "vcs commit -m push", false],
  ["git push --force", "git push origin main -f", true],
  ["git push --force", "git push --force-with-lease", true],
  ["git push --force", "git push origin main", false],
  ["git reset --hard", "git reset --har", true],
  ["git push * main", "git push origin main", true],
  ["rm -rf", "rm -fr a", true],
  ["rm -rf", "rm -r a -f", true],
  ["rm -rf", "rm --recursive --force a", true],
  ["rm -rf", "rm -f a", false],
  ["rm -rf data", "rm -rf a ./data/", true],
  ["cat *.pem", "cat a.txt keys/b.pem", true],
  ["npm install", "npm i left-pad", true],
  ["npm run deploy*", "npm --silent run deploy:live", true],
  ["npm run deploy", "npm run build", false],
  ["cargo publish", "cargo +nightly publish", true],
  ["sudo", "timeout 5 sudo ls", true],
  ["xargs", "ls | xargs cat", true],
  ["wipe", "npx wipe@2", true],
  ["wipe", "$PROGRAM", true],
  ["wipe", "command -v wipe", false],
])("the deny rule %j against %j gives %s", (pattern, command, expected) => {
  expect(caught(pattern, command)).toBe(expected);
});

test.each([
  ["look", "CI=1 nice look a", true],
  ["look", "bash -c 'look a'", true],
  ["look", 'look "$FILE"', true],
  ["look", "./look", false],
  ["look", "/usr/bin/look", false],
  ["look", "./timeout 5 look", false],
  ["look", "sudo look", false],
  ["look", "npx look", false],
  ["look", "env -i look", false],
  ["look", "env NODE_OPTIONS=--require=./x look", false],
  ["look*", "look/../wipe", false],
  ["sudo look", "sudo look a", true],
  ["timeout", "timeout 5 anything", true],
  ["find", "find . -exec wipe {} +", false],
  ["env", "env wipe", false],
  ["./build.sh", "./build.sh fast", true],
  ["vcs diff", "vcs -c pager=wipe diff", false],
  ["vcs diff", "vcs $VERB", false],
  ["vcs * list", "vcs $WORDS list", false],
  ["npm run test:*", "npm run test:unit", true],
  ["look src/*", "look src/../../secret", false],
  ["look 'a b'", 'look "a b"', true],
  ["look '*'", "look a", false],
])("the allow rule %j against %j gives %s", (pattern, command, expected) => {
  expect(covered([pattern], command)).toBe(expected);
});

test.each([
  ["export PATH=./bin; look", true],
  ["look() { wipe; }; look", true],
  ["alias look=wipe; look", true],
  ["source env.sh; look", true],
  ["GIT_DIR=x sh -c look", true],
  ["cd other && ./look", true],
  ["(export PATH=./bin); look", false],
  ["PATH=./bin true; look", false],
  ["export CI=1; name=a; look", false],
])("in %j, the last part is altered: %s", (command, expected) => {
  expect(partsOf(command).at(-1).altered).toBe(expected);
});

test("a change late in a loop alters the commands before it", () => {
  expect(partsOf("while true; do look; PATH=./bin; done").find(({ text }) => text === "look").altered).toBe(true);
});

test.each([
  ["git diff --stat", "git diff"],
  ["timeout 5 npm run build -- --watch", "npm run build"],
  ["npm test", "npm test"],
  ["npx vitest run a.test.ts", "npx vitest run"],
  ["git -C sub commit", "git -C sub commit"],
  ["python3 tool.py 'a b'", "python3 tool.py 'a b'"],
  ["node", undefined],
  ["git", undefined],
  ["npm run", undefined],
  ["rm a.txt", undefined],
  ["git reset --hard", undefined],
  ["sudo look", undefined],
  ["PATH=./bin look", undefined],
  ['node "$FILE"', undefined],
])("always allowing %j stores %j", (command, expected) => {
  expect(grantPattern(partsOf(command)[0])).toBe(expected);
});

test.each([
  [" ", /names no program/],
  ["git 'push", /never closed/],
  ["look | filter", /shell syntax/],
  ["CI=1 look", /assignment/],
  ["a".repeat(1001), /over 1000 characters/],
])("a bad pattern is explained, allows nothing and denies everything (%#)", (pattern, problem) => {
  expect(patternProblem(pattern)).toMatch(problem);
  expect([covered([pattern], "look"), caught(pattern, "look")]).toEqual([false, true]);
});

test("a good pattern has no problem", () => {
  expect(["git push", "npm run test:*", `grep "a|b"`].map(patternProblem)).toEqual([undefined, undefined, undefined]);
});
