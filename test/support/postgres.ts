import { afterAll, beforeAll, describe, it } from "vitest";
import { findPostgres, startPostgres } from "../../scripts/cluster/postgres.mjs";

export { freePort, queryPostgres, startPostgres } from "../../scripts/cluster/postgres.mjs";

export interface PostgresServer {
  port: number;
  /** Creates an empty database and returns its URL. */
  createDatabase(): Promise<string>;
  /** Stops the server as a crash would, keeping its data. */
  crash(): Promise<void>;
  /** Starts it again, on the same port. */
  restart(): Promise<void>;
  /** Stops it and removes its data. */
  stop(): Promise<void>;
}

/** Stands for a suite whose program is missing: it is skipped and says so, or fails if CI=true. */
export function describeMissing(name: string, need: string): void {
  const message = `"${name}" needs ${need}`;
  if (process.env.CI !== "true") process.stderr.write(`Skipped: ${message}\n`);
  it.skipIf(process.env.CI !== "true")(name, () => {
    throw new Error(message);
  });
}

/** A suite with a server of its own. */
export function describePostgres(name: string, suite: (server: () => PostgresServer) => void): void {
  if (!findPostgres()) {
    describeMissing(name, "PostgreSQL. Install it with: sudo apt-get install postgresql");
    return;
  }
  describe(name, () => {
    let server: PostgresServer;
    beforeAll(async () => {
      server = await startPostgres();
    });
    afterAll(() => server?.stop());
    suite(() => server);
  });
}
