import { startScriptedProvider } from "legato-runtime/testing";

/** The model that LEGATO_MODEL names. Without it, a scripted one gives these replies, so no key is needed. */
export async function modelOr(replies) {
  if (process.env.LEGATO_MODEL) return { model: process.env.LEGATO_MODEL, close() {} };
  console.log("(The model is scripted. Set LEGATO_MODEL to use a live one.)");
  const provider = await startScriptedProvider({ replies });
  return { model: provider.model(), close: provider.close };
}
