import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";

test("governed tools keep their types in both frameworks", async () => {
  const tsc = join(import.meta.dirname, "../../node_modules/typescript/bin/tsc");
  const flags = ["--ignoreConfig", "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
  const compiling = promisify(execFile)(process.execPath, [tsc, ...flags, join(import.meta.dirname, "typed.ts")]);
  expect((await compiling.catch((failure) => failure)).stdout).toBe("");
});
