import fs from "node:fs";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { isInside, realPath } from "../../system/paths.ts";
import type { SandboxSetup } from "./backend.ts";
import { withoutCredentials } from "./credentials.ts";
import { smallText, statOf } from "./host-paths.ts";
import type { Reach } from "./reach.ts";

interface Place {
  /** Moves it from `usual`, which is under the home folder. */
  variable?: string;
  usual: string;
  /** The folders in it that hold downloaded packages and nothing private. */
  caches: string[];
  /** Files in it that say which registry those came from. */
  settings?: string[];
}

const PLACES: Place[] = [
  {
    usual: ".",
    caches: [".yarn/berry/cache", ".bun/install/cache", ".m2/repository", ".nuget/packages"],
    settings: [".npmrc", ".pip/pip.conf"],
  },
  { variable: "npm_config_cache", usual: ".npm", caches: ["_cacache", "_npx"] },
  { variable: "CARGO_HOME", usual: ".cargo", caches: ["registry", "git"], settings: ["config.toml"] },
  { variable: "PNPM_HOME", usual: ".local/share/pnpm", caches: ["store"] },
  { variable: "GOPATH", usual: "go", caches: ["pkg/mod"] },
  { variable: "GRADLE_USER_HOME", usual: ".gradle", caches: ["caches/modules-2", "wrapper/dists"] },
  {
    variable: "XDG_CACHE_HOME",
    usual: ".cache",
    caches: ["pip", "uv", "pnpm", "yarn", "node/corepack", "node-gyp", "ms-playwright", "Cypress", "composer", "deno"],
  },
  { usual: ".config", caches: [], settings: ["pip/pip.conf", "pnpm/rc"] },
];

/** The user's package caches, which commands can use through an overlay and so never change. */
export class Caches {
  /** Each cache, and where a command sees it. */
  readonly folders: { real: string; shown: string }[] = [];
  /** Places that the user has moved out of the home folder. A command gets a private folder at each. */
  readonly moved: string[] = [];
  readonly variables: Record<string, string> = {};
  private readonly settings: { real: string; shown: string }[] = [];
  private readonly pnpmStore: string | undefined;

  /** `home` is where a command sees its home folder. */
  constructor(
    { env, multiTenant }: SandboxSetup,
    reach: Reach,
    private readonly home: string,
  ) {
    // On a server they are the operator's, and may hold private packages.
    if (multiTenant || !env.HOME || !isAbsolute(env.HOME)) return;
    for (const { variable, usual, caches, settings = [] } of PLACES) {
      const given = variable && env[variable];
      const moved = given && isAbsolute(given) ? resolve(given) : undefined;
      if (variable && moved) this.variables[variable] = moved;
      const [real, shown] = [moved ?? join(env.HOME, usual), moved ?? join(home, usual)];
      if (reach.holds(realPath(real))) continue;
      if (moved && statOf(moved) && !isInside(moved, home) && !isInside(home, moved)) this.moved.push(moved);
      const found = (name: string) =>
        statOf(join(real, name)) ? { real: join(real, name), shown: join(shown, name) } : [];
      const isApart = (folder: string) => !reach.holds(folder) && !reach.trees.some((tree) => isInside(tree, folder));
      this.folders.push(...caches.flatMap(found).filter((cache) => isApart(realPath(cache.real))));
      this.settings.push(...settings.flatMap(found));
      if (variable === "PNPM_HOME") this.pnpmStore = join(shown, "store");
    }
  }

  /**
   * Gives a session's private folders their first contents. No command has run yet, so no link can lead out of them.
   * `privately` says where on this machine a path that commands see really is.
   */
  furnish(privately: (shown: string) => string): void {
    const write = (shown: string, text: string) => {
      fs.mkdirSync(dirname(privately(shown)), { recursive: true });
      fs.appendFileSync(privately(shown), text);
    };
    for (const { real, shown } of this.settings) write(shown, withoutCredentials(smallText(real)));
    if (!this.pnpmStore) return;
    // pnpm cannot link across mounts, and would make a store inside the project unless told where its own is.
    const settings = join(this.home, ".config/pnpm");
    if (!/^store-dir\s*=/m.test(smallText(privately(join(settings, "rc")))))
      write(join(settings, "rc"), `\nstore-dir=${this.pnpmStore}\n`);
    write(join(settings, "config.yaml"), `storeDir: ${JSON.stringify(this.pnpmStore)}\n`);
  }
}
