/** A command, and the exit code that it gives in bash if that is not 0. */
export type Step = string | [command: string, code: number];

/** These need the real bytes of every object. Where the history holds a file that policy hides, no sandbox has those. */
export const NEEDS_ALL_OBJECTS = /git (gc|clone)/;

/** Each list runs in order on a fresh project. `needs` are the programs without which it is skipped. */
export const TOOLCHAINS: Record<string, { needs: string[]; steps: Step[] }> = {
  git: {
    needs: ["git"],
    steps: [
      'test -z "$(git status --porcelain)"',
      "git diff --exit-code",
      "git log --oneline -3 && git show --stat HEAD && git blame README.md",
      "git st",
      "echo more >> README.md",
      ["git diff --quiet", 1],
      "git stash",
      "git stash pop",
      "git add -A",
      "git commit -m second",
      "git diff-index --quiet HEAD",
      ["git commit -m nothing", 1],
      "git switch -c topic",
      "git mv docs manual",
      "git commit -qam 'Rename the docs' && git tag v1",
      "git commit -q --amend -m 'Move the docs'",
      "git cherry-pick origin/feature",
      "git revert --no-edit HEAD",
      "git reset --hard v1",
      "git rebase origin/feature",
      ["git merge origin/rival", 1],
      "git merge --abort",
      "git checkout main && git merge --no-edit topic && git branch -d topic",
      "git checkout servers",
      "git checkout -",
      "echo x > scratch.txt && git stash -u && git stash drop",
      "mkdir junk && touch junk/a && git clean -fd",
      "rm README.md && git restore README.md",
      "echo patch >> README.md && git diff > /tmp/$$.patch && git checkout . && git apply --index /tmp/$$.patch; s=$?; rm /tmp/$$.patch; exit $s",
      "git rm -rq assets && git commit -qm 'Drop the assets'",
      "git worktree prune && git gc -q && git fsck",
      'git clone -q "$(git rev-parse --git-common-dir)" copy',
      "sh scripts/hooks.sh",
      ["git checkout no-such-branch", 1],
      ["git show no-such-commit", 128],
    ],
  },
  files: {
    needs: ["tar", "python3"],
    steps: [
      "grep -rl sum . >/dev/null",
      ["grep -rq 'no such words' .", 1],
      "find . -type f -not -path '*/.git/*' -exec cat {} + >/dev/null",
      "tar cf all.tar --exclude=all.tar --exclude=.git config src secrets",
      "sed -i s/App/Application/ README.md && chmod +x scripts/hooks.sh && ln -s README.md link.md",
      "mv assets static && cp -r static public",
      `node -e 'fs.renameSync("docs", "manual")'`,
      `python3 -c 'import os; os.rename("old", "older")' 2>/dev/null`,
      "mkdir /tmp/once-$RANDOM$RANDOM$$ && rmdir /tmp/once-*$$ && node scripts/archive.js",
      "touch -d 2001-01-01 README.md",
      'test "$(date -r README.md +%Y)" = 2001',
      "rm -rf public static",
    ],
  },
  npm: {
    needs: ["npm"],
    steps: [
      "npm install ./vendor/greet.tar.gz",
      "npx greet",
      "node -e 'require.resolve(\"greet/cli.js\")'",
      "npm test",
      "npm run build",
      ["npm run fail", 7],
      "npm install -D ./vendor/pad.tar.gz --package-lock",
      "npm ci --package-lock",
      "npm uninstall pad",
      "npm version patch --no-git-tag-version",
    ],
  },
  pnpm: {
    needs: ["pnpm"],
    steps: [
      "cd web && pnpm add ../vendor/greet.tar.gz",
      "cd web && pnpm exec greet && pnpm run hello",
      "cd web && pnpm remove greet",
    ],
  },
  Vite: {
    needs: ["vite"],
    steps: ["vite build", "echo 'console.log(1);' >> src/main.js && npm run site"],
  },
  make: {
    needs: ["make", "cc"],
    steps: ["make", "make -q", "touch a.c", ["make -q", 1], "make && ./a.out", "make clean", ["make nothing", 2]],
  },
  cargo: {
    needs: ["cargo", "cc"],
    steps: [
      "cargo run --offline",
      "! cargo build --offline 2>&1 | grep Compiling",
      "echo 'broken' >> src/main.rs",
      ["cargo check --offline", 101],
      "cargo clean",
    ],
  },
  Python: {
    needs: ["python3"],
    steps: [
      "python3 -m unittest tool.test_tool",
      "python3 -m compileall -q tool",
      "python3 -m venv --without-pip .venv",
      '.venv/bin/python -c \'import tool; open("out.log", "w").write(str(tool.double(4)))\'',
      ["python3 -c 'import no_such_module'", 1],
    ],
  },
};
