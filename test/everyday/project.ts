import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { digest } from "../../src/core/digest.ts";

export const SECRET = "dummy-secret-4417";
export const LAYOUTS = ["clone", "worktree", "monorepo package"] as const;
export type Layout = (typeof LAYOUTS)[number];

/** Vite and pnpm come from this project's own packages. */
const ownPackages = fs.realpathSync(join(import.meta.dirname, "../../node_modules"));

const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;

const app = {
  "package.json": json({
    name: "app",
    version: "1.0.0",
    type: "module",
    scripts: {
      test: "node --test test/sum.test.js",
      build: "node scripts/build.js",
      fail: "exit 7",
      site: "vite build",
    },
  }),
  ".npmrc": "package-lock=false\n",
  "config/.env": `TOKEN=${SECRET}\n`,
  "config/app.json": json({ name: "app" }),
  "secrets/deploy.txt": `${SECRET}\n`,
  "README.md": "# App\n",
  "docs/guide.md": "Read me.\n",
  "assets/logo.txt": "logo\n",
  "old/notes.txt": "notes\n",
  "drafts/one.txt": "one\n",
  "src/sum.js": "export const sum = (a, b) => a + b;\n",
  "test/sum.test.js": `import assert from "node:assert";\nimport { sum } from "../src/sum.js";\nassert.equal(sum(1, 2), 3);\n`,
  "scripts/build.js": `import fs from "node:fs";\nfs.mkdirSync("dist", { recursive: true });\nfs.copyFileSync("src/sum.js", "dist/sum.js");\n`,
  "scripts/archive.js": `import "./steps.js";\n`,
  "scripts/steps.js": `import fs from "node:fs";\nfs.renameSync(["dra", "fts"].join(""), "archive");\n`,
  "scripts/hooks.sh": "mkdir -p .husky/_ && echo true > .husky/_/pre-commit && git config core.hooksPath .husky/_\n",
  "index.html": '<script type="module" src="/src/main.js"></script>\n',
  "src/main.js": 'import { sum } from "./sum.js";\ndocument.title = sum(1, 2);\n',
  "a.c": "int main(void) { return 0; }\n",
  Makefile: "a.out: a.c\n\tcc a.c\n\techo built >> build.log\nclean:\n\trm -f a.out\n",
  "tool/__init__.py": "def double(n):\n    return 2 * n\n",
  "tool/test_tool.py": `import unittest\nfrom tool import double\nclass Test(unittest.TestCase):\n    def test(self):\n        self.assertEqual(double(2), 4)\n`,
  "Cargo.toml":
    '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[profile.dev]\ndebug = false\nincremental = false\n',
  "src/main.rs": 'fn main() { std::fs::write("ran.log", "rust").unwrap(); }\n',
  "web/package.json": json({ name: "web", version: "1.0.0", scripts: { hello: "echo hello > hello.log" } }),
  "web/pnpm-workspace.yaml": "packages: []\n",
};

const top = {
  ".gitignore": "node_modules/\ndist/\ntarget/\n.venv/\n__pycache__/\n*.log\n*.tgz\n*.tar\na.out\n.env.local\n",
  ".mcp.json": json({ mcpServers: {} }),
};

const monorepo = {
  "package.json": json({ name: "all", private: true, workspaces: ["packages/*"] }),
  "Cargo.toml":
    '[workspace]\nmembers = ["packages/app"]\nresolver = "2"\n[profile.dev]\ndebug = false\nincremental = false\n',
  ".npmrc": "package-lock=false\n",
  "packages/other/package.json": json({ name: "other", version: "1.0.0" }),
  "packages/other/.env": `TOKEN=${SECRET}\n`,
};

function write(root: string, files: Record<string, string>) {
  for (const [path, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(root, path)), { recursive: true });
    fs.writeFileSync(join(root, path), text);
  }
}

/** Only the toolchains come from this machine. Git's dates are fixed, so that commits get the same ids. */
export function environment(base: string) {
  const toolchains = [dirname(process.execPath), join(homedir(), ".cargo/bin"), "/usr/local/bin", "/usr/bin", "/bin"];
  return {
    PATH: [join(ownPackages, ".bin"), ...toolchains].join(":"),
    HOME: join(base, "home"),
    RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
    GIT_AUTHOR_DATE: "2020-01-01T00:00:00Z",
    GIT_COMMITTER_DATE: "2020-01-01T00:00:00Z",
    npm_config_offline: "true",
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_update_notifier: "false",
  };
}

/** Fills `base` with a home folder and a project that has some history. Gives the folder that the user works in. */
export function plant(base: string, layout: Layout): string {
  const env = environment(base);
  const sh = (cwd: string, script: string) => execFileSync("bash", ["-ec", script], { cwd, env, stdio: "pipe" });
  const origin = join(base, "origin");
  const inner = layout === "monorepo package" ? "packages/app" : ".";
  write(env.HOME, { ".gitconfig": "[user]\nname = Test User\nemail = user@example.com\n[alias]\nst = status -s\n" });
  write(origin, { ...top, ...(inner !== "." && monorepo) });
  write(join(origin, inner), app);
  for (const name of ["greet", "pad"]) {
    write(join(base, name, "package"), {
      "package.json": json({ name, version: "1.0.0", bin: "cli.js" }),
      "cli.js": `#!/usr/bin/env node\nconsole.log("${name}");\n`,
    });
    sh(
      join(base, name),
      `mkdir -p ${origin}/${inner}/vendor; tar czf ${origin}/${inner}/vendor/${name}.tar.gz --mtime=@0 package`,
    );
  }
  sh(
    origin,
    `git init -qb main; ${layout === "worktree" ? "rm -r config/.env secrets;" : ""} git add -A; git commit -qm first
     git checkout -qb servers; echo '{ "mcpServers": { "a": { "command": "a" } } }' > .mcp.json; git commit -qam servers
     git checkout -qb feature main; echo feature > ${inner}/feature.txt; git add -A; git commit -qm feature
     git checkout -qb rival main; echo '# Rival' > ${inner}/README.md; git commit -qam rival; git checkout -q main`,
  );
  const clone = join(base, "work/clone");
  sh(base, `git clone -q origin ${clone}`);
  if (layout === "worktree") sh(clone, "git checkout -q --detach; git worktree add -q ../linked main");
  const workspace = layout === "worktree" ? join(base, "work/linked") : join(clone, inner);
  // Git tracks hidden files in the other layouts, and in this one it does not.
  if (layout === "worktree") write(workspace, { "config/.env": app["config/.env"], "secrets/deploy.txt": SECRET });
  if (layout === "worktree") write(clone, { ".git/info/exclude": ".env\nsecrets\n" });
  write(workspace, { ".env.local": `VITE_UNUSED=${SECRET}\n` });
  return workspace;
}

/** These differ between any two runs, in bash too: they hold times, or are named after them. */
const volatile =
  /(^|\/)(\.git$|\.modules\.yaml|\.pnpm-workspace-state|\.package-lock\.json$)|\/target\/debug\/.+\/|\.pyc$|\.tar$|\.rustc_info/;

/** Every file of the project, and what git makes of them. */
export function stateOf(base: string, workspace: string) {
  const files: Record<string, string> = {};
  const folders = ["work"];
  for (const folder of folders) {
    for (const entry of fs.readdirSync(join(base, folder), { withFileTypes: true })) {
      const path = `${folder}/${entry.name}`;
      const absolute = join(base, path);
      if (volatile.test(path)) continue;
      if (entry.isDirectory()) folders.push(path);
      const content = entry.isFile() ? digest(fs.readFileSync(absolute)) : "";
      const mode = fs.lstatSync(absolute).mode.toString(8);
      files[path] = entry.isSymbolicLink() ? fs.readlinkSync(absolute) : `${mode} ${content}`;
    }
  }
  const questions = "git status --porcelain -b; git ls-files -sv :/; git show-ref --head; git config --local -l";
  const env = { ...environment(base), GIT_OPTIONAL_LOCKS: "0" };
  return { files, git: spawnSync("bash", ["-c", questions], { cwd: workspace, env, encoding: "utf8" }).stdout };
}
