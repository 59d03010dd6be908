import { main } from "./main.ts";

// A reader that goes away, such as `head`, must not kill the process in the middle of an effect.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

// Stdout is for the answer and for JSON, so what a tool pack logs goes to stderr.
globalThis.console = new console.Console(process.stderr);

const exitCode = await main(process.argv.slice(2), process);
// A tool pack may leave a timer or a pool of connections open, so the process is ended once its output is out.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
process.exit(exitCode);
