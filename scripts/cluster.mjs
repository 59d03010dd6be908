// `npm run cluster`: PostgreSQL, Temporal, two API nodes and two workers on loopback, until Ctrl-C. Nothing is kept.
// Arguments go to every node, as in: npm run cluster -- -m anthropic/claude-sonnet-4-6 --mode edit
import { startCluster } from "./cluster/index.mjs";

const stopped = new Promise((resolve) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, resolve);
});
let cluster;
try {
  cluster = await startCluster({
    flags: process.argv.slice(2),
    env: process.env,
    detached: true,
    onLog: (name, line) => line.startsWith("{") && console.error(`${name} ${line}`),
  });
  // The first node makes the admin key.
  const first = await cluster.serve();
  const nodes = [first, ...(await Promise.all([cluster.serve(), cluster.worker(), cluster.worker()]))];
  for (const { name, url, child } of nodes) console.log(`${name.padEnd(11)} ${url}  pid ${child.pid}`);
  console.log(`PostgreSQL  ${cluster.databaseUrl}\nTemporal    ${cluster.temporal.address}`);
  console.log(`Workspaces  ${cluster.workspaces}\nConsole     ${first.url}/#key=${first.key}`);
  console.log("Ctrl-C stops it all, and deletes its data.");
  await stopped;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await cluster?.stop();
}
