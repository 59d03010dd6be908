import type { Driver, Sql, Transaction, Value } from "./driver.ts";

/** The store's own connection, for the server's tables. It opens, migrates and closes with the store. */
export interface Database extends Sql {
  /** Like `run`, for what a power cut may undo. */
  runLightly(statement: string, ...values: Value[]): Promise<number>;
  transaction<Result>(work: (sql: Transaction) => Promise<Result>): Promise<Result>;
}

export function databaseOver(use: <Result>(work: (driver: Driver) => Promise<Result>) => Promise<Result>): Database {
  return {
    all: <Row>(statement: string, ...values: Value[]) => use((driver) => driver.all<Row>(statement, ...values)),
    run: (statement, ...values) => use((driver) => driver.run("durable", statement, ...values)),
    runLightly: (statement, ...values) => use((driver) => driver.run("housekeeping", statement, ...values)),
    transaction: (work) => use((driver) => driver.transaction("durable", work)),
  };
}
