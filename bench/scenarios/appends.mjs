import { checkStatus, withLegato } from "../legato.mjs";
import { prose } from "../script.mjs";

export const title = "Storage for 2 KB appends to one file";

export async function measure() {
  const rows = [];
  for (const count of [50, 200]) {
    const bodies = Array.from({ length: count }, (_, index) => prose(2000, index + 1));
    const tags = bodies.map((body) => `<act:append_file path="log.md">\n${body}</act:append_file>\n`);
    const content = bodies.join("");
    const stored = await withLegato({ replies: [[...tags, "Done."]] }, async ({ run, checkFiles, storedBytes }) => {
      checkStatus(await run("Keep the log."));
      checkFiles([{ path: "log.md", content }]);
      return storedBytes();
    });
    rows.push({ Appends: count, "The file, KB": content.length / 1000, "Stored, KB": stored / 1000 });
  }
  return rows;
}
