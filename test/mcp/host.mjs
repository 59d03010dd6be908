// A library user's program: `host.mjs <built index> <servers as JSON> <close | forget | exit | stay>`.
const [entry, servers, ending] = process.argv.slice(2);
const { mcpTools } = await import(entry);
const source = mcpTools({ servers: JSON.parse(servers), startTimeoutMs: 40_000 });
const { tools } = await source.list(new AbortController().signal);
console.log(tools.length);
if (ending === "close") await source.close();
if (ending === "exit") process.exit(0);
if (ending === "stay") setInterval(() => {}, 1000);
