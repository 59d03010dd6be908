// A scripted provider in a process of its own, so that its work is in nobody's figure. It writes the file that it is asked for.
import { startScriptedProvider } from "./legato.mjs";
import { asTag, prose } from "./script.mjs";

const provider = await startScriptedProvider({
  replies: ({ text }) => `${asTag({ path: /Write (\S+\.md)/.exec(text)[1], content: prose(200) })}Done.`,
  countTokens: () => 1,
  chunkSize: 64,
});
process.send(provider.url);
process.on("disconnect", () => process.exit());
