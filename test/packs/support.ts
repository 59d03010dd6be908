export const tool = (name: string, more = "") =>
  `{ name: "${name}", description: "Does ${name}.", risk: "read", inputSchema: { type: "object" }, execute: () => "${name} ran", ${more} }`;

export const pack = (...tools: string[]) => `export default [${tools.join(", ")}];`;
