// The conformance suite starts this as its client. It hands the URL to the test, and waits until that has finished.
const [test, server] = process.argv.slice(2);
await fetch(test, { method: "POST", body: server });
