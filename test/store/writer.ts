// A second process for the tests: writer <path or URL> <session> <job> [leaseMs]
import { once } from "node:events";
import { LegatoError } from "../../src/core/errors.ts";
import { postgresStore, sqliteStore } from "../../src/store/index.ts";

const [target = "", session = "", job = "", leaseMs = "600000"] = process.argv.slice(2);
const store = (target.startsWith("postgres:") ? postgresStore : sqliteStore)(target, { leaseMs: Number(leaseMs) });
const key = { tenant: "acme", session };
const record = (n: number) => ({ type: "note", time: n, actor: "writer", facts: { n }, content: { n } });

console.log("ready");
await once(process.stdin, "data");
try {
  let { seq } = await store.createSession(key, null, 1);
  const lease = await store.acquire(key);
  if (job === "hold") {
    await store.lockWorkspace(lease, "w1");
    console.log("holding");
    await once(process.stdin, "data");
  }
  const lastSeq = job === "flood" ? Number.POSITIVE_INFINITY : seq + 20;
  for (; seq < lastSeq; seq += 2) {
    await store.append(lease, seq, [record(seq + 1), record(seq + 2)]);
    if (job === "flood") console.log(seq + 2);
  }
  console.log("done");
} catch (error) {
  console.log(error instanceof LegatoError && error.code === "lease-lost" ? error.code : error);
}
// The store is left open and the lease held: neither may keep the process alive.
process.stdin.destroy();
