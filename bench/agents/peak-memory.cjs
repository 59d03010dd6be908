// Preloaded. Linux's maxRSS starts from the parent's size, so the kernel's own mark is read where there is one.
const { existsSync, readFileSync, writeFileSync } = require("node:fs");

process.on("exit", () => {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  const kilobytes = /VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS;
  writeFileSync(`${process.env.HOME}/peak-kb`, String(kilobytes));
});
