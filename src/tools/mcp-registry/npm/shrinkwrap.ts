import { Parser } from "tar";
import { isObject, parseObject } from "../../../core/json.ts";
import { feed, MOST_BYTES } from "./unpack.ts";

const LARGEST_BYTES = 16 * 1024 * 1024;

/** Each `name@version` in a tarball's `npm-shrinkwrap.json`. Its addresses are not used, nor is one of npm 6. */
export function shrinkwrappedIn(tarball: Buffer): string[] {
  const chunks: Buffer[] = [];
  let bytes = 0;
  const parser = new Parser({
    filter(path, { size }) {
      bytes += size;
      return /^[^/]+\/npm-shrinkwrap\.json$/.test(path) && size <= LARGEST_BYTES && chunks.length === 0;
    },
    onReadEntry: (entry) => void entry.on("data", (chunk) => chunks.push(chunk)),
  });
  // Unpacking refuses a damaged tarball, and says why.
  parser.on("error", () => {});
  feed(parser, tarball, () => bytes > MOST_BYTES);
  const { packages } = parseObject(new TextDecoder().decode(Buffer.concat(chunks))) ?? {};
  return Object.entries(isObject(packages) ? packages : {}).flatMap(([path, one]) =>
    isObject(one) ? `${one.name ?? path.split("node_modules/").at(-1)}@${one.version}` : [],
  );
}
