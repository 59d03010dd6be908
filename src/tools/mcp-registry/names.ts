/** As the registry's schema has it: a namespace in reverse DNS, one slash, and a name. */
export const SERVER_NAME = /^[a-zA-Z0-9][a-zA-Z0-9.-]{0,199}\/[a-zA-Z0-9._-]{1,199}$/;

/** `io.github.ada/weather-mcp` gives `weather`, and `com.example/mcp` gives `example`. */
export function shortNameOf(serverName: string): string {
  const [namespace = "", name = ""] = serverName.split("/");
  const wordsOf = (text: string) => text.split(/[._-]+/).filter((word) => !/^(mcp|server|)$/i.test(word));
  const words = wordsOf(name).length > 0 ? wordsOf(name) : wordsOf(namespace).slice(-1);
  const short = words.join("-").replace(/^[^A-Za-z]+/, "");
  return short.slice(0, 32) || "server";
}
