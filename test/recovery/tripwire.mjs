// Preloaded into a child process, to send it a real signal at an exact point of a file operation.
import fs from "node:fs";
import { basename } from "node:path";

const { signal, when, file } = JSON.parse(process.env.TRIPWIRE);
let armed = true;

function trip(now, path) {
  if (!armed || now !== when || basename(path) !== file) return;
  armed = false;
  fs.writeSync(2, "tripped\n");
  process.kill(process.pid, signal);
}

// These two put a finished temporary file in its place.
for (const name of ["renameSync", "linkSync"]) {
  const original = fs[name];
  fs[name] = (from, to) => {
    trip("before", to);
    original(from, to);
    trip("after", to);
  };
}
