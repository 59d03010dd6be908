import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { type NamedSecret, SHORTEST_GUESS } from "../../../core/credentials.ts";
import type { Environment } from "../../../core/environment.ts";
import { LegatoError } from "../../../core/errors.ts";
import { attempt, codeOf } from "../../../system/errors.ts";
import { stateFolder, unwritable, writePrivately } from "../../../system/state-folder.ts";
import { recordIn, tokensIn } from "./record.ts";

/** Where sign-ins are kept. A value is text that holds tokens, and `undefined` is none. */
export interface OAuthStorage {
  read(key: string): Promise<string | undefined>;
  /**
   * Replaces the value with what `change` gives. Changes of one key must take turns, in all processes: `change` may
   * spend a refresh token, and an authorization server takes a second use of one for theft.
   */
  update(key: string, change: (value: string | undefined) => Promise<string | undefined>): Promise<void>;
}

/** All the requests of one change together. */
export const CHANGE_TIMEOUT_MS = 20_000;
/** A lock that is older has lost its process. */
export const LOCK_MS = CHANGE_TIMEOUT_MS + 10_000;
export const LOCK_POLL_MS = 50;

const folderOf = (env: Environment) => join(stateFolder(env), "oauth");

/** In the state folder, which no built-in tool and nothing in the sandbox can read. */
export function fileStorage(env: Environment): OAuthStorage {
  const folder = folderOf(env);
  const fileOf = (key: string) => join(folder, `${key}.json`);

  async function read(key: string) {
    try {
      return readFileSync(fileOf(key), "utf8");
    } catch (error) {
      if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
      throw new LegatoError("usage", `${fileOf(key)} cannot be read (${codeOf(error)}). Delete it, and sign in again.`);
    }
  }

  function tryLock(lock: string): boolean {
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      const held = statSync(lock, { throwIfNoEntry: false });
      if (held && Math.abs(Date.now() - held.mtimeMs) > LOCK_MS) rmSync(lock, { recursive: true, force: true });
      mkdirSync(lock);
      return true;
    } catch (error) {
      if (codeOf(error) === "EEXIST" && statSync(folder).isDirectory()) return false;
      throw unwritable(folder, error);
    }
  }

  return {
    read,
    async update(key, change) {
      const lock = join(folder, `${key}.lock`);
      while (!tryLock(lock)) await pause(LOCK_POLL_MS);
      try {
        const before = await read(key);
        const after = await change(before);
        if (after === undefined) rmSync(fileOf(key), { force: true });
        else if (after !== before) writePrivately(fileOf(key), after);
      } finally {
        rmSync(lock, { recursive: true, force: true });
      }
    },
  };
}

/** To be masked, since a command or an MCP server outside the sandbox can read their files. */
export function tokensOnDisk(env: Environment): NamedSecret[] {
  const folder = folderOf(env);
  const tokens: string[] = [];
  attempt(() => {
    for (const name of existsSync(folder) ? readdirSync(folder) : [])
      attempt(() => tokens.push(...tokensIn(recordIn(readFileSync(join(folder, name), "utf8")))));
  });
  return tokens.filter(({ length }) => length >= SHORTEST_GUESS).map((token) => ["oauth", token]);
}

/** For tokens that a client can get again by itself, and so need not outlive the process. */
export function memoryStorage(): OAuthStorage {
  const values = new Map<string, string | undefined>();
  let last: Promise<unknown> = Promise.resolve();
  return {
    read: async (key) => values.get(key),
    update(key, change) {
      const turn = last.then(async () => void values.set(key, await change(values.get(key))));
      last = turn.catch(() => {});
      return turn;
    },
  };
}
