import { type Driver, type Sql, type Transaction, tableNames, type Value } from "./driver.ts";
import type { StoreExtension } from "./extension.ts";

/** The store's own connection, for an extension's tables. It opens and closes with the store. */
export interface Database extends Sql {
  /** Like `run`, but not flushed to the disk, so a power cut may undo it. */
  runLightly(statement: string, ...values: Value[]): Promise<number>;
  transaction<Result>(work: (sql: Transaction) => Promise<Result>): Promise<Result>;
  /** Unlike the other methods, it does not make the extension's tables first. */
  hasTable(name: string): Promise<boolean>;
}

type UseDriver = <Result>(work: (driver: Driver) => Promise<Result>) => Promise<Result>;

export function databaseOver(useDriver: UseDriver, extension?: StoreExtension): Database {
  let migrating: Promise<void> | undefined;
  const use: UseDriver = (work) =>
    useDriver(async (driver) => {
      migrating ??= extension?.migrate(driver).catch((error: unknown) => {
        migrating = undefined;
        throw error;
      });
      await migrating;
      return work(driver);
    });
  return {
    all: <Row>(statement: string, ...values: Value[]) => use((driver) => driver.all<Row>(statement, ...values)),
    run: (statement, ...values) => use((driver) => driver.run("durable", statement, ...values)),
    runLightly: (statement, ...values) => use((driver) => driver.run("housekeeping", statement, ...values)),
    transaction: (work) => use((driver) => driver.transaction("durable", work)),
    hasTable: (name) => useDriver(async (driver) => (await tableNames(driver, driver.dialect)).includes(name)),
  };
}
