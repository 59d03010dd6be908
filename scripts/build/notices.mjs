import { existsSync, readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";

const PACKAGE_FOLDER = /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/;
const LICENCE_FILE = /^(licen[cs]e|notice|copying)/i;
// A package under any other terms needs a decision before it is shipped inside Legato.
const PERMITTED = ["MIT", "ISC", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "0BSD", "BlueOak-1.0.0"];

/** `plugin` notes each package that a build takes code from, and `text` gives all their licences. */
export function bundledNotices() {
  const modules = new Map();
  function generateBundle(_options, bundle) {
    for (const id of Object.values(bundle).flatMap((file) => file.moduleIds ?? [])) {
      const folder = PACKAGE_FOLDER.exec(id)?.[0];
      if (folder) modules.set(folder, [...(modules.get(folder) ?? []), id]);
    }
  }
  function text() {
    const notices = new Set([...modules].map(noticeOf).sort());
    return ["# Third-party notices\n\nLegato's build includes code from these packages.\n", ...notices].join("\n");
  }
  return { plugin: { name: "bundled-notices", generateBundle }, text };
}

function noticeOf([folder, modules]) {
  const { name, version, license = "" } = JSON.parse(readFileSync(resolve(folder, "package.json"), "utf8"));
  const terms = license.replace(/[()]/g, "").split(" AND ");
  if (!terms.every((term) => PERMITTED.includes(term)))
    throw new Error(`${name} is under "${license}", which scripts/build/notices.mjs does not permit in the bundle.`);

  // For a package that is published without its licence file.
  const kept = new URL(`licences/${name}.txt`, import.meta.url);
  const texts = existsSync(kept) ? [readFileSync(kept, "utf8").trim()] : licenceTexts(folder, modules);
  if (texts.length === 0) throw new Error(`${name} holds no licence text to ship with its code.`);
  return `## ${name} ${version}\n\n${license}\n\n${texts.map((text) => `\`\`\`\`text\n${text}\n\`\`\`\`\n`).join("\n")}`;
}

/** Its licence files, or else the section in its README, or else the headers of its source files. */
function licenceTexts(folder, modules) {
  const read = (file) => readFileSync(resolve(folder, file), "utf8").trim();
  const named = (pattern) => readdirSync(folder).filter((file) => pattern.test(file));
  const found = (files, pattern) => [...new Set(files.flatMap((file) => pattern.exec(read(file))?.[0].trim() ?? []))];
  const sources = [
    () => named(LICENCE_FILE).map(read),
    () => found(named(/^readme/i), /Copyright(?=.*Permission is hereby granted).*/s),
    () => found(modules.filter(existsSync), /^\/\/ Copyright.*(\n\/\/.*)*/m),
  ];
  for (const source of sources) {
    const texts = source();
    if (texts.length > 0) return texts.sort();
  }
  return [];
}
