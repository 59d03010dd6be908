// Synchronous code loads a heavy package on first use with `createRequire(import.meta.url)("name")`, which a bundler
// does not follow. Each such package becomes a CommonJS file in dist/vendor, and the call is pointed at that.
const CALL = /(createRequire\(import\.meta\.url\)\(\s*)"(?!node:)([^"]+)"/g;

/** The `installed` packages are left alone, and those that `inlined` gives a file for join the bundle. `entries` is complete once a build with `plugin` has ended. */
export function requiredPackages(installed, inlined = {}) {
  const entries = {};
  const handler = (code) =>
    code.replace(CALL, (whole, call, specifier) => {
      if (installed.includes(specifier)) return whole;
      if (inlined[specifier]) return `require(${JSON.stringify(inlined[specifier])}`;
      const name = specifier.replace(/^@|\.js$/g, "").replaceAll("/", "-");
      entries[name] = specifier;
      return `${call}"./vendor/${name}.cjs"`;
    });
  const filter = { id: { exclude: /node_modules/ }, code: "createRequire" };
  return { entries, plugin: { name: "required-packages", transform: { filter, handler } } };
}
